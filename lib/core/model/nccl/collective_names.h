// Tells communication from computation by name, and gives each collective one spelling.
#pragma once

#include "absl/strings/string_view.h"

namespace gpuscope::model {

// For communication whose name does not say which collective it is.
inline constexpr absl::string_view kOtherCollective = "Other";

// "AllReduce" for "ncclAllReduce", "nccl:all_reduce" or "allreduce_coalesced". Empty if the name
// holds no collective.
absl::string_view CollectiveIn(absl::string_view name);

// The collective that a kernel's name, mangled or not, hints at. Empty if it only computes.
absl::string_view CollectiveOfKernel(absl::string_view name);

// Whether all ranks finish the collective at about the same time, and none before the last has
// begun.
bool EndsTogether(absl::string_view collective);

}  // namespace gpuscope::model
