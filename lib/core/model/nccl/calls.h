// Reads what a program asked of NCCL from NCCL's own NVTX ranges.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "core/format/records.h"

namespace gpuscope::model {

// Starts the ranges that a framework puts around its calls, such as "nccl:all_reduce".
inline constexpr absl::string_view kFrameworkPrefix = "nccl:";

enum class NcclRole : uint8_t { kNone, kCall, kGroupStart, kGroupEnd, kGroup };

// By site. Empty if NCCL has no range in the trace.
std::vector<NcclRole> RolesOfSites(const format::Records& records);

// What one call, or all the calls of a group, asked for. 0 is unknown, or not the same for all.
struct NcclRequest {
  void Add(const NcclRequest& call, format::StringTable& strings);

  uint32_t calls = 0;
  uint32_t collective = 0;    // string
  uint32_t communicator = 0;  // string
  bool sized = false;
  uint64_t bytes = 0;
  uint64_t bytes_each = 0;
};

using RequestVisitor =
    absl::FunctionRef<void(uint32_t first, uint32_t last, const NcclRequest& request)>;

// Calls `visit(first, last, request)` for each call outside a group, and for each outermost group
// that holds any. These are rows of scopes; the work is launched in `last`.
void ForEachRequest(format::Records& records, const std::vector<NcclRole>& roles,
                    RequestVisitor visit);

// Puts one scope, "ncclGroup", around each outermost group of calls, where that nests. The scopes
// are in a Trace's order, and stay so.
void AddGroupScopes(format::Records& records);

}  // namespace gpuscope::model
