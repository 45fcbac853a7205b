// Interprets the messages that Kineto and Nsight Systems leave in their files.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/strings/string_view.h"
#include "core/base/loss.h"

namespace gpuscope::import {

enum class Severity { kInfo, kWarning, kError };

// Most messages, and many warnings, are routine. This keeps only what bears on GPU work.
class Diagnostics {
 public:
  void Add(Severity severity, absl::string_view message);
  void Merge(const Diagnostics& other);

  // How many messages tell of each kind of loss.
  const std::map<base::Loss, uint64_t>& losses() const { return losses_; }
  // The message that best explains why GPU work is missing, in quotes. Empty if there is none.
  std::string Explanation() const;
  // Whether that message is about a fault of tracing, and so is likely to be the cause.
  bool NamesCause() const { return rank_ >= kWarningOnTracing; }
  // Whether it is an error, or tells of a certain loss.
  bool TellsOfFailure() const { return rank_ >= kErrorOnTracing; }

 private:
  // From the least telling message to the most.
  enum Rank { kRoutine, kAnyWarning, kMayBeLost, kWarningOnTracing, kErrorOnTracing, kLost };

  void Keep(Rank rank, absl::string_view message);

  std::map<base::Loss, uint64_t> losses_;
  Rank rank_ = kRoutine;
  std::string message_;
};

}  // namespace gpuscope::import
