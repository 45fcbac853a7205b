// A change to a program, as changes to the tasks of its graph.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "tools/replay/graph.h"

namespace gpuscope::replay {

// What a replay assumes of the things that a trace cannot tell. The last two give the range.
enum class Outlook : uint8_t { kLikely, kUnkind, kKind };
inline constexpr size_t kOutlooks = 3;

struct ByOutlook {
  static ByOutlook Always(double value) { return {value, value, value}; }
  double operator[](Outlook outlook) const {
    return outlook == Outlook::kLikely ? likely : outlook == Outlook::kUnkind ? unkind : kind;
  }

  double likely = 0;
  double unkind = 0;
  double kind = 0;
};

struct Edit {
  struct Scaling {
    uint32_t task;
    ByOutlook factor;
  };

  void Scale(uint32_t task, ByOutlook factor) { scalings.push_back({task, factor}); }
  // Gives the task a new duration, in place of the recorded one.
  void Resize(const Graph& graph, uint32_t task, ByOutlook ns) {
    const auto recorded_ns = static_cast<double>(graph.tasks[task].duration_ns);
    if (recorded_ns > 0)
      Scale(task, {ns.likely / recorded_ns, ns.unkind / recorded_ns, ns.kind / recorded_ns});
  }
  // Takes `ns` off the task, or all of it if it is shorter.
  void Shorten(const Graph& graph, uint32_t task, int64_t ns) {
    const int64_t rest_ns = std::max(graph.tasks[task].duration_ns - ns, int64_t{0});
    if (ns > 0) Resize(graph, task, ByOutlook::Always(static_cast<double>(rest_ns)));
  }
  // Edits combine. Two factors for one task multiply.
  void Add(const Edit& more) {
    scalings.insert(scalings.end(), more.scalings.begin(), more.scalings.end());
    unblocked.insert(unblocked.end(), more.unblocked.begin(), more.unblocked.end());
    moved.insert(moved.end(), more.moved.begin(), more.moved.end());
    dropped.insert(dropped.end(), more.dropped.begin(), more.dropped.end());
    ordered.insert(ordered.end(), more.ordered.begin(), more.ordered.end());
    own_streams |= more.own_streams;
    endless_queues |= more.endless_queues;
  }
  bool empty() const {
    return scalings.empty() && unblocked.empty() && moved.empty() && dropped.empty() &&
           !own_streams && !endless_queues;
  }

  std::vector<Scaling> scalings;
  std::vector<uint32_t> unblocked;  // host tasks that no longer wait for the GPU
  // Copies and collectives that go to a stream of their own. With two buffers they work on the data
  // of the step before or after, so they neither wait for the step's kernels nor hold them up.
  std::vector<uint32_t> moved;
  std::vector<uint32_t> dropped;  // operations that no longer run
  // Pairs of operations that a removed wait kept in order. The second still follows the first,
  // except under the kind outlook.
  std::vector<std::pair<uint32_t, uint32_t>> ordered;
  bool own_streams = false;  // no thread's work queues behind another's
  bool endless_queues = false;
};

}  // namespace gpuscope::replay
