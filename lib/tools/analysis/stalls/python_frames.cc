#include "tools/analysis/stalls/python_frames.h"

#include <string>

#include "core/base/tally.h"
#include "core/model/frame_owners.h"
#include "tools/analysis/intervals.h"

namespace gpuscope::analysis {

using model::kNoRow;

PythonFrameIndex::PythonFrameIndex(const format::Records& records) : records_(records) {
  // Deeper frames count as siblings, which bounds the cost of a query.
  constexpr size_t kMaxDepth = 512;
  const std::vector<format::PythonFrame>& frames = records.python_frames;
  callers_.reserve(frames.size());
  std::vector<uint32_t> running;
  for (uint32_t row = 0; row < frames.size(); ++row) {
    while (!running.empty() && (frames[running.back()].thread != frames[row].thread ||
                                frames[running.back()].end_ns() <= frames[row].start_ns)) {
      running.pop_back();
    }
    callers_.push_back(running.empty() ? kNoRow : running.back());
    if (running.size() < kMaxDepth) running.push_back(row);
  }
}

bool PythonFrameIndex::IsProgram(uint32_t site) {
  const auto [known, is_new] = is_program_.try_emplace(site);
  if (is_new)
    known->second =
        model::OwnerOfFunction(records_, records_.sites[site]) == model::FrameOwner::kProgram;
  return known->second;
}

PythonFrameIndex::Spent PythonFrameIndex::Dominant(uint32_t thread, const format::Interval& time) {
  if (callers_.empty()) return {};
  absl::flat_hash_map<uint32_t, Spent> by_site;
  ForEachOverlapping(thread, time, [&](uint32_t row) {
    const format::PythonFrame& frame = records_.python_frames[row];
    if (!IsProgram(frame.site)) return;
    Spent& spent = by_site[frame.site];
    spent.frame = spent.frame == kNoRow ? row : std::max(spent.frame, row);
    base::Accumulate(spent.ns, OverlapNs(frame, time));
  });
  // Of functions that each hold half of the time, the innermost has the least, or began last.
  Spent best;
  for (auto [site, spent] : by_site) {
    spent.ns = std::min(spent.ns, time.duration_ns);
    if (spent.ns < time.duration_ns - time.duration_ns / 2) continue;
    if (best.frame == kNoRow || std::pair(spent.ns, best.frame) < std::pair(best.ns, spent.frame))
      best = spent;
  }
  return best;
}

std::vector<model::SourceLine> PythonFrameIndex::Lines(uint32_t frame) const {
  std::vector<model::SourceLine> lines;
  for (; frame != kNoRow; frame = callers_[frame]) {
    const format::Site& site = records_.sites[records_.python_frames[frame].site];
    lines.push_back({std::string(records_.strings[site.name]),
                     std::string(records_.strings[site.file]), site.line, "", 0});
  }
  return lines;
}

}  // namespace gpuscope::analysis
