#include "tools/analysis/steps/set_up.h"

#include <optional>

#include "core/cuda_api/calls.h"
#include "core/model/name_kinds.h"
#include "core/model/scope_work.h"
#include "core/model/sorting.h"
#include "tools/analysis/steps/names.h"

namespace gpuscope::analysis {
namespace {

using Evidence = std::optional<WarmUpEvidence>;

// A first launch that takes this long is loading the kernel.
constexpr int64_t kMinLoadingLaunchNs = 1'000'000;

Evidence EvidenceOfCall(absl::string_view name) {
  using cuda_api::CallRole;
  const CallRole role = cuda_api::ClassifyCall(name).role;
  if (role == CallRole::kAllocate) return WarmUpEvidence::kAllocation;
  if (role == CallRole::kEndCapture || role == CallRole::kInstantiate)
    return WarmUpEvidence::kGraphBuild;
  if (!ContainsAny(name, {"moduleload", "libraryload", "linkcomplete", "cuinit", "ctxcreate",
                          "ctxretain"})) {
    return std::nullopt;
  }
  return WarmUpEvidence::kLoading;
}

// Adds the rows whose name `evidence_of` accepts, asking once for each name.
template <class Row, class NameOf, class EvidenceOf>
void AddRows(const format::Records& records, const std::vector<Row>& rows, NameOf name_of,
             EvidenceOf evidence_of, std::vector<SetUp>& set_up) {
  std::vector<bool> is_known(records.strings.size());
  std::vector<Evidence> by_name(records.strings.size());
  for (const Row& row : rows) {
    const uint32_t name = name_of(row);
    if (!is_known[name]) by_name[name] = evidence_of(records.strings[name]);
    is_known[name] = true;
    if (const Evidence evidence = by_name[name]) set_up.push_back({row, *evidence});
  }
}

}  // namespace

std::vector<SetUp> ListSetUp(const model::Trace& trace) {
  const format::Records& records = trace.records;
  std::vector<SetUp> set_up;
  const auto own_name = [](const auto& row) { return row.name; };
  AddRows(records, records.calls, own_name, EvidenceOfCall, set_up);
  AddRows(
      records, records.overheads, own_name,
      [](absl::string_view name) {
        return ContainsAny(name, {"loading", "compil"}) ? Evidence(WarmUpEvidence::kLoading)
                                                        : Evidence();
      },
      set_up);
  AddRows(
      records, records.scopes,
      [&](const format::Scope& scope) {
        return model::IsRun(scope) ? records.sites[scope.site].name : 0;
      },
      [](absl::string_view name) {
        return model::KindOfName(name) == model::NameKind::kWarmUp
                   ? Evidence(WarmUpEvidence::kNamedScope)
                   : Evidence();
      },
      set_up);
  std::vector<bool> has_run(records.strings.size());
  for (size_t row = 0; row < records.operations.size(); ++row) {
    const format::Shape& shape = trace.ShapeOf(records.operations[row]);
    if (shape.kind != pb::OPERATION_KERNEL || has_run[shape.name]) continue;
    has_run[shape.name] = true;
    const uint32_t call = trace.operation_call[row];
    if (call == model::kNoRow || records.calls[call].duration_ns < kMinLoadingLaunchNs) continue;
    // A graph's launch is slow because of its size.
    if (cuda_api::ClassifyCall(records.strings[records.calls[call].name]).role ==
        cuda_api::CallRole::kLaunch) {
      set_up.push_back({records.calls[call], WarmUpEvidence::kLoading});
    }
  }
  model::SortRows(set_up, [](const SetUp& a, const SetUp& b) { return a.start_ns < b.start_ns; });
  return set_up;
}

}  // namespace gpuscope::analysis
