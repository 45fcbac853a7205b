// Records launches as they are made, and the waits that show them to have finished. Only a crash
// file needs this: the records that CUPTI keeps of the last launches die with the process.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "runtime/cupti/call_table.h"
#include "runtime/cupti/library.h"

namespace gpuscope::runtime {

class LaunchWatch {
 public:
  explicit LaunchWatch(const CuptiLibrary& cupti) : cupti_(cupti) {}

  // Call once, before any callback. `calls` must outlive this object.
  void SetUp(const CallTable& calls);
  bool Watches(pb::CallDomain domain, uint32_t id) const {
    return id < watches_[domain].size() && watches_[domain][id].role != Role::kNone;
  }
  // For a call that it watches, on entry and on return.
  void OnCall(pb::CallDomain domain, uint32_t id, const CUpti_CallbackData& call) const;

 private:
  enum class Role : uint8_t { kNone, kKernel, kOtherWork, kWait, kBeginCapture, kEndCapture };
  struct Watch {
    Role role = Role::kNone;
    pb::CallDomain domain = pb::CALL_RUNTIME;
    absl::string_view name;
    uint64_t (*stream_of)(const void* parameters) = nullptr;  // null: unknown, or all of them
  };

  void RecordLaunch(const Watch& watch, const CUpti_CallbackData& call) const;

  const CuptiLibrary& cupti_;
  std::array<std::vector<Watch>, 2> watches_;  // indexed like a CallTable
};

}  // namespace gpuscope::runtime
