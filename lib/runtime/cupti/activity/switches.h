// Switches the records of work and of API calls on for a capture, and off after it.
//
// CUPTI may count the references to each call in one table, which callbacks share. Whatever is
// switched on is therefore switched off exactly once, or a callback would be lost with it.
#pragma once

#include <atomic>

#include "core/base/settings.h"
#include "runtime/cupti/call_table.h"
#include "runtime/cupti/library.h"
#include "runtime/cupti/problems.h"

namespace gpuscope::runtime {

// For one thread at a time. Makes no CUPTI call once `in_control` is false.
class ActivitySwitches {
 public:
  ActivitySwitches(const base::Settings& settings, const CuptiLibrary& cupti,
                   const CallTable& calls, CuptiProblems& problems,
                   const std::atomic<bool>& in_control)
      : settings_(settings),
        cupti_(cupti),
        calls_(calls),
        problems_(problems),
        in_control_(in_control) {}

  // On and off must alternate.
  void Switch(bool on);

 private:
  bool Wants(base::Detail detail) const { return !settings_.left_out.Has(detail); }
  void SwitchKind(CUpti_ActivityKind kind, bool on);
  void SwitchWork(bool on);
  void SwitchCalls(bool on);
  void SwitchSyncs(bool on);
  // Sets the switch of each call that is `chosen`. Returns false if CUPTI refused any.
  bool SwitchEach(bool (*chosen)(const KnownCall&), bool on, const char* outcome_if_refused);

  const base::Settings& settings_;
  const CuptiLibrary& cupti_;
  const CallTable& calls_;
  CuptiProblems& problems_;
  const std::atomic<bool>& in_control_;
  bool calls_are_on_ = false;
  bool ids_were_refused_ = false;
};

}  // namespace gpuscope::runtime
