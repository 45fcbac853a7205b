// Finds the Python function in which a thread spent a stretch of time.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "core/model/stacks.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

class PythonFrameIndex {
 public:
  explicit PythonFrameIndex(const format::Records& records);

  struct Spent {
    uint32_t frame = model::kNoRow;  // a row of python_frames
    int64_t ns = 0;
  };
  // The innermost of the program's own functions that runs for half of `time` or more.
  Spent Dominant(uint32_t thread, const format::Interval& time);

  // The frame's function, then its callers.
  std::vector<model::SourceLine> Lines(uint32_t frame) const;

  // Calls `visit(frame)` for each frame of the thread that overlaps `time`.
  template <class Visitor>
  void ForEachOverlapping(uint32_t thread, const format::Interval& time, Visitor visit) const {
    const std::vector<format::PythonFrame>& frames = records_.python_frames;
    const auto later = static_cast<uint32_t>(
        absl::c_partition_point(frames,
                                [&](const format::PythonFrame& frame) {
                                  return std::pair(frame.thread, frame.start_ns) <=
                                         std::pair(thread, time.start_ns);
                                }) -
        frames.begin());
    for (uint32_t row = later - 1; row != model::kNoRow && frames[row].thread == thread;
         row = callers_[row]) {
      if (frames[row].end_ns() > time.start_ns) visit(row);
    }
    for (uint32_t row = later; row < frames.size() && frames[row].thread == thread &&
                               frames[row].start_ns < time.end_ns();
         ++row)
      visit(row);
  }

 private:
  bool IsProgram(uint32_t site);

  const format::Records& records_;
  std::vector<uint32_t> callers_;                   // by frame
  absl::flat_hash_map<uint32_t, bool> is_program_;  // by site
};

}  // namespace gpuscope::analysis
