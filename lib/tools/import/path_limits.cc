#include "tools/import/path_limits.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "core/base/loss.h"

namespace gpuscope::import {
namespace {

// By path.
std::vector<uint64_t> SpelledOutBytes(const format::Records& records) {
  std::vector<uint64_t> bytes(records.paths.size());
  for (uint32_t id = 1; id < records.paths.size(); ++id) {
    const format::Path& path = records.paths[id];
    bytes[id] = bytes[path.parent] + records.strings[path.name].size() + 1;
  }
  return bytes;
}

// A path over `max_bytes` keeps its outermost scopes, "..." and its own name, in half of that each.
// Returns how many there were.
uint64_t ShortenPaths(const format::Records& from, uint64_t max_bytes, format::Copier& copier,
                      format::Records& to) {
  const std::vector<uint64_t> bytes = SpelledOutBytes(from);
  std::vector<uint32_t> outermost(from.paths.size());  // by path: the part that is kept
  uint64_t shortened = 0;
  for (uint32_t id = 1; id < from.paths.size(); ++id) {
    const format::Path& path = from.paths[id];
    outermost[id] = bytes[id] <= max_bytes / 2 ? id : outermost[path.parent];
    if (bytes[id] <= max_bytes) continue;
    uint32_t parent = outermost[id];
    copier.Path(parent);
    if (outermost[id] != path.parent) parent = to.paths.Intern({parent, to.strings.Intern("...")});
    const absl::string_view name = from.strings[path.name].substr(0, max_bytes / 2);
    copier.MapPath(id, to.paths.Intern({parent, to.strings.Intern(name)}));
    ++shortened;
  }
  return shortened;
}

}  // namespace

absl::Status CheckNesting(const format::Records& records) {
  constexpr uint32_t kMaxPathDepth = 4096;
  std::vector<uint32_t> depths(records.paths.size());
  for (uint32_t id = 1; id < records.paths.size(); ++id) {
    depths[id] = depths[records.paths[id].parent] + 1;
    if (depths[id] > kMaxPathDepth) {
      return absl::ResourceExhaustedError("its scopes are over the limit of 4096 levels");
    }
  }
  return absl::OkStatus();
}

absl::Status LimitPaths(model::Trace& trace, uint64_t max_text_bytes) {
  if (absl::Status status = CheckNesting(trace.records); !status.ok()) return status;
  uint64_t total_bytes = 0;
  for (const uint64_t bytes : SpelledOutBytes(trace.records)) total_bytes += bytes;
  if (total_bytes <= max_text_bytes) return absl::OkStatus();
  constexpr uint64_t kMinPathBytes = 256;
  const uint64_t max_bytes =
      std::max(max_text_bytes / 4 / trace.records.paths.size(), kMinPathBytes);
  uint64_t shortened = 0;
  RebuildNames(trace, [&](format::Copier& copier, format::Records& to) {
    shortened = ShortenPaths(trace.records, max_bytes, copier, to);
  });
  if (shortened > 0)
    trace.losses[std::string(base::LossName(base::Loss::kPathShortened))] += shortened;
  return absl::OkStatus();
}

void RebuildNames(model::Trace& trace,
                  absl::FunctionRef<void(format::Copier&, format::Records&)> prepare) {
  format::Records kept;
  format::Copier copier(trace.records, kept);
  prepare(copier, kept);
  for (uint32_t& path : trace.scope_path) copier.Path(path);
  for (uint32_t& path : trace.operation_path) copier.Path(path);
  for (uint32_t& stack : trace.call_stack) copier.Stack(stack);
  for (auto& [call, stack] : trace.sampled_stacks) copier.Stack(stack);
  format::ForEachTable([&](auto table) {
    kept.*table = std::move(trace.records.*table);
    for (auto& row : kept.*table) format::VisitReferences(row, copier);
  });
  trace.records = std::move(kept);
}

}  // namespace gpuscope::import
