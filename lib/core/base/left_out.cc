#include "core/base/left_out.h"

#include <iterator>

namespace gpuscope::base {
namespace {

struct DetailText {
  absl::string_view name;
  absl::string_view effect;
};

// Indexed by Detail.
constexpr DetailText kDetailTexts[] = {
    {"copies", "busy time lacks them, and a gap in which one may have run has no known cause"},
    {"memsets", "busy time lacks them, and a gap in which one may have run has no known cause"},
    {"syncs", "which stream or event each wait was for is unknown"},
    {"memory", "CUDA's allocations are unknown, so leaks of them cannot be found"},
    {"stacks", "findings give the line of a scope, not of the call"},
    {"nvml", "the driver's count of used memory is unknown, and so is the unexplained part"},
    {"nvtx",
     "NVTX ranges and NCCL's sizes are missing; idle time outside scopes has no known cause"},
    {"overhead", "time that CUPTI and the driver spent on their own account is unknown"},
    {"off_cpu", "time in which a thread was kept from running looks like its own work"},
    {"python", "stacks have only native frames, so findings name no line of Python"},
    {"other_calls", "calls that neither queue work nor block are missing, and count as host code"},
    {"calls", "no scope is charged for GPU work, and no idle time has a known cause"},
    {"graph_nodes",
     "a replay is one operation, busy throughout; its kernels, copies and captured scopes are "
     "unknown"},
};
static_assert(std::size(kDetailTexts) == static_cast<size_t>(Detail::kGraphNodes) + 1);

}  // namespace

absl::string_view DetailName(Detail detail) {
  return kDetailTexts[static_cast<size_t>(detail)].name;
}

std::optional<Detail> DetailNamed(absl::string_view name) {
  for (size_t i = 0; i < std::size(kDetailTexts); ++i) {
    if (kDetailTexts[i].name == name) return static_cast<Detail>(i);
  }
  return std::nullopt;
}

absl::string_view ExplainLeftOut(absl::string_view name) {
  const std::optional<Detail> detail = DetailNamed(name);
  return detail ? kDetailTexts[static_cast<size_t>(*detail)].effect
                : "a later version of gpuscope left this out";
}

std::vector<std::string> DetailSet::Names() const {
  std::vector<std::string> names;
  for (size_t i = 0; i < std::size(kDetailTexts); ++i) {
    if (Has(static_cast<Detail>(i))) names.emplace_back(kDetailTexts[i].name);
  }
  return names;
}

}  // namespace gpuscope::base
