// What is known about a CUDA API call from its name. Ids are not used: releases keep adding them.
#pragma once

#include "absl/strings/string_view.h"

namespace gpuscope::base {

// The name as a program spells it: "__cudaLaunchKernel_ptsz_v13000" gives "cudaLaunchKernel".
absl::string_view PlainCallName(absl::string_view cupti_name);

// Asks whether work has finished, without waiting for it.
bool IsPollingCall(absl::string_view plain_name);

// A poll, a getter that is never slow, or the compiler's own plumbing. These can outnumber all
// other calls.
bool IsNoisyCall(absl::string_view plain_name);

}  // namespace gpuscope::base
