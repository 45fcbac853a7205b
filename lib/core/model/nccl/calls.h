// Reads what a program asked of NCCL from NCCL's own NVTX ranges.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "core/format/records.h"

namespace gpuscope::model {

// The prefix of the ranges that a framework puts around its calls, such as "nccl:all_reduce".
inline constexpr absl::string_view kFrameworkPrefix = "nccl:";

enum class NcclRole : uint8_t { kNone, kCall, kGroupStart, kGroupEnd, kGroup };

// By site. Empty if NCCL has no range in the trace.
std::vector<NcclRole> RolesOfSites(const format::Records& records);

// What one call, or all the calls of a group, asked for. A member is 0 if it is unknown, or differs
// between the calls.
struct NcclRequest {
  void Add(const NcclRequest& call, format::StringTable& strings);

  uint32_t calls = 0;
  uint32_t collective = 0;    // string
  uint32_t communicator = 0;  // string
  bool has_size = false;
  uint64_t bytes = 0;
  uint64_t bytes_per_call = 0;
};

using RequestVisitor =
    absl::FunctionRef<void(uint32_t first, uint32_t last, const NcclRequest& request)>;

// Calls `visit(first, last, request)` for each call outside a group, and for each outermost group
// that holds a call. `first` and `last` are rows of scopes: the group's start and end, or both the
// lone call. The GPU work is launched inside `last`.
void ForEachRequest(format::Records& records, const std::vector<NcclRole>& roles,
                    RequestVisitor visit);

// Adds a scope, "ncclGroup", around each outermost group of calls, unless the group starts and ends
// under different parents. The scopes must be in a Trace's order, and stay so.
void AddGroupScopes(format::Records& records);

}  // namespace gpuscope::model
