#include "tools/analysis/steps/repeats.h"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "core/base/tally.h"
#include "core/model/names.h"
#include "tools/analysis/steps/majority.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;
using Positions = std::vector<uint32_t>;  // in a list of launches

// How often the launch at which a turn is cut may occur within that turn.
constexpr size_t kMaxAnchorsPerTurn = 8;
// How many loops, one after another, are looked for.
constexpr size_t kMaxLoops = 8;

struct LaunchRange {
  uint32_t size() const { return end - first; }

  uint32_t first = 0;
  uint32_t end = 0;
};

// Looks for the loop in one range of launches. It tries as an anchor each kind of launch, and each
// pair of neighbouring kinds, and cuts there. Pairs matter because a pass through a model may have
// no kernel of its own: in "abc abc ab abc abc ab", only "ba" marks the turn.
class LoopFinder {
 public:
  explicit LoopFinder(const Launches& launches) : launches_(launches), sums_(launches.size() + 1) {
    for (size_t i = 0; i < launches.size(); ++i) sums_[i + 1] = sums_[i] + launches[i].content;
  }

  // Returns the start of each turn and the end of the last, or nothing. The first turn may reach
  // back as far as `floor`.
  Positions Find(LaunchRange range, uint32_t floor) const {
    absl::flat_hash_map<uint64_t, Positions> anchors;
    for (uint32_t i = range.first; i < range.end; ++i) {
      anchors[launches_[i].content].push_back(i);
      if (i > range.first)
        anchors[launches_[i].content + 3 * launches_[i - 1].content].push_back(i);
    }
    std::vector<Loop> loops;
    size_t max_covered = 0;
    for (const auto& [key, positions] : anchors) {
      for (size_t stride = 1; stride <= kMaxAnchorsPerTurn && stride < positions.size(); ++stride) {
        const Loop loop = Try(positions, stride, {floor, range.end});
        if (loop.covered == 0) continue;
        loops.push_back(loop);
        max_covered = std::max(max_covered, loop.covered);
        break;
      }
    }
    if (loops.empty()) return {};
    const Loop best = Choose(std::move(loops), max_covered);
    Positions cuts;
    for (size_t i = best.first; i <= best.last; i += best.stride)
      cuts.push_back((*best.anchors)[i]);
    Extend({floor, range.end}, cuts);
    return cuts;
  }

 private:
  struct Loop {
    const Positions* anchors = nullptr;
    size_t stride = 0;
    size_t first = 0, last = 0;  // positions in `anchors`
    uint32_t length = 0;         // of the usual turn
    size_t covered = 0;          // launches in the turns that are alike; 0 if this is no loop
  };

  // Of the loops that explain nearly as much as any, the shortest that holds a loop of its own: a
  // pass beats its layers, and also ten passes with a checkpoint. If none does, the longest.
  Loop Choose(std::vector<Loop> loops, size_t max_covered) const {
    const auto rank = [](const Loop& loop) {
      return std::tuple(loop.length, ~loop.covered, (*loop.anchors)[loop.first],
                        (*loop.anchors)[loop.last], loop.anchors->size(), loop.stride);
    };
    absl::c_sort(loops, [&](const Loop& a, const Loop& b) { return rank(a) < rank(b); });
    Loop best;
    for (const Loop& loop : loops) {
      if (loop.covered * 3 < max_covered * 2 || loop.length == best.length) continue;
      best = loop;
      const auto turn =
          absl::MakeConstSpan(launches_).subspan((*loop.anchors)[loop.first], loop.length);
      if (RepeatsItself(turn)) break;
    }
    return best;
  }

  // A hash of a range that ignores order.
  uint64_t Content(uint32_t first, uint32_t end) const { return sums_[end] - sums_[first]; }

  // Cuts at every `stride`th anchor. That is a loop if 80% of the turns are alike.
  Loop Try(const Positions& anchors, size_t stride, LaunchRange range) const {
    const size_t turns = (anchors.size() - 1) / stride;
    const auto length_of = [&](size_t i) {
      return anchors[(i + 1) * stride] - anchors[i * stride];
    };
    const auto content_of = [&](size_t i) {
      return Content(anchors[i * stride], anchors[(i + 1) * stride]);
    };
    const uint64_t content = FindMajority(turns, content_of).value;
    const uint32_t length = FindMajority(turns, length_of).value;
    // A batch of another size runs other kernels. The more turns there are, the less must each be
    // like the others to rule out chance.
    const auto is_alike = [&](size_t i) {
      const uint32_t difference = std::max(length, length_of(i)) - std::min(length, length_of(i));
      return content_of(i) == content || (stride == 1 && turns >= 4 && difference == 0) ||
             (stride == 1 && turns >= 8 && difference <= length / 4);
    };
    Loop loop{&anchors, stride, 0, 0, length, 0};
    size_t alike = 0;
    for (size_t i = 0; i < turns; ++i) {
      if (!is_alike(i)) continue;
      if (alike++ == 0) loop.first = i * stride;
      loop.last = (i + 1) * stride;
      loop.covered += length_of(i);
    }
    // An anchor between turns is missing before the first turn and after the last.
    const uint32_t first = anchors[loop.first], last = anchors[loop.last];
    const size_t outer_turns =
        (first - range.first >= length && Content(first - length, first) == content ? 1 : 0) +
        (range.end - last >= length && Content(last, last + length) == content ? 1 : 0);
    const bool is_loop = alike * 5 >= turns * 4 && alike + outer_turns >= kMinTurns;
    loop.covered = is_loop ? loop.covered + outer_turns * length : 0;
    return loop;
  }

  // Moves the cuts from the anchor to where the loop began, and adds the turns at both ends.
  void Extend(LaunchRange range, Positions& cuts) const {
    const uint32_t length = cuts[1] - cuts[0];
    uint32_t start = cuts[0];
    while (start > range.first &&
           launches_[start - 1].content == launches_[start - 1 + length].content) {
      --start;
    }
    const uint32_t shift = (cuts[0] - start) % length;
    Positions extended;
    for (uint32_t cut = start; cut < cuts[0] - shift; cut += length) extended.push_back(cut);
    for (const uint32_t cut : cuts) {
      if (extended.empty() || cut - shift > extended.back()) extended.push_back(cut - shift);
    }
    const uint32_t last_length = extended.back() - extended[extended.size() - 2];
    for (uint32_t cut = extended.back(); range.end - cut >= last_length; cut += last_length) {
      const bool repeats = Content(cut, cut + last_length) == Content(cut - last_length, cut);
      if (!repeats && cut >= cuts.back()) break;
      extended.push_back(cut + last_length);
    }
    cuts = std::move(extended);
  }

  const Launches& launches_;
  std::vector<uint64_t> sums_;  // prefix sums of the launches' contents
};

// `range` is not empty. All the steps are put on one thread, since they follow each other.
Step StepOfLaunches(const model::Trace& trace, const Launches& launches, LaunchRange range) {
  const Launch& last = launches[range.end - 1];
  const int64_t end_ns =
      std::max(last.time_ns + 1, last.call == kNoRow ? 0 : trace.records.calls[last.call].end_ns());
  Step step;
  step.host = {launches[range.first].time_ns, end_ns - launches[range.first].time_ns};
  return step;
}

std::string NameOfCostliest(const model::Trace& trace, absl::Span<const Launch> launches) {
  const Launch& costliest = *absl::c_max_element(
      launches, [](const Launch& a, const Launch& b) { return a.gpu_ns < b.gpu_ns; });
  const std::vector<format::Operation>& operations = trace.records.operations;
  for (size_t row = 0; row < operations.size(); ++row) {
    if (costliest.call == kNoRow ? operations[row].start_ns == costliest.time_ns
                                 : trace.operation_call[row] == costliest.call) {
      return model::OperationName(trace.records, trace.ShapeOf(operations[row]));
    }
  }
  return "";
}

// Whether what follows the last turn is the start of another, which the trace's end cut off.
bool EndsMidTurn(const Launches& launches, const Positions& cuts) {
  const uint32_t length = cuts.back() - cuts[cuts.size() - 2];
  const auto rest = launches.begin() + cuts.back();
  return rest != launches.end() && launches.end() - rest < length &&
         std::equal(rest, launches.end(), rest - length, RunSameWork);
}

}  // namespace

Candidate FindGraphSteps(const model::Trace& trace, const Launches& launches) {
  Launches graphs;
  Positions positions;
  int64_t graphs_ns = 0, others_ns = 0;
  for (auto i = static_cast<uint32_t>(CountLoadingLaunches(trace, launches)); i < launches.size();
       ++i) {
    base::Accumulate(launches[i].is_graph ? graphs_ns : others_ns, launches[i].gpu_ns);
    if (!launches[i].is_graph) continue;
    graphs.push_back(launches[i]);
    positions.push_back(i);
  }
  if (graphs.size() < kMinTurns || graphs_ns <= others_ns) return {};
  const auto count = static_cast<uint32_t>(graphs.size());
  Positions cuts = LoopFinder(graphs).Find({0, count}, 0);
  if (cuts.empty() || (cuts.back() - cuts.front()) * 5 < count * 4 || cuts[1] == cuts[0] + 1) {
    cuts.resize(count + 1);
    absl::c_iota(cuts, 0);
  }
  // What comes before the first graph, and again before the second step's, is part of each step.
  const uint32_t first = positions[cuts[0]], second = positions[cuts[1]];
  uint32_t lead = 0;
  while (lead < first && !launches[second - lead - 1].is_graph &&
         launches[first - lead - 1].content == launches[second - lead - 1].content) {
    ++lead;
  }
  Candidate candidate;
  for (uint32_t i = 0, end = 0; i + 1 < cuts.size(); ++i) {
    const uint32_t start = std::max(positions[cuts[i]] - lead, end);
    end = positions[cuts[i + 1] - 1] + 1;
    candidate.steps.push_back(StepOfLaunches(trace, launches, {start, end}));
  }
  candidate.origin.source = StepSource::kGraphLaunch;
  candidate.origin.name =
      graphs[0].call == kNoRow
          ? "CUDA graph"
          : std::string(trace.records.strings[trace.records.calls[graphs[0].call].name]);
  return candidate;
}

Candidate FindRepeatedSteps(const model::Trace& trace, const Launches& launches) {
  const LaunchRange all{static_cast<uint32_t>(CountLoadingLaunches(trace, launches)),
                        static_cast<uint32_t>(launches.size())};
  if (all.size() < kMinTurns) return {};
  const LoopFinder finder(launches);
  const auto span_ns = [&](LaunchRange range) {
    return launches[range.end - 1].time_ns - launches[range.first].time_ns;
  };
  std::vector<Positions> loops;
  std::vector<LaunchRange> ranges{all};
  size_t covered = 0;
  for (size_t next = 0; next < ranges.size() && loops.size() < kMaxLoops; ++next) {
    const LaunchRange range = ranges[next];
    // What is left beside a loop is searched too, if it is a tenth of the run.
    if (range.first + kMinTurns > range.end ||
        (range.size() < all.size() / 10 && span_ns(range) < span_ns(all) / 10)) {
      continue;
    }
    Positions cuts = finder.Find(range, next == 0 ? 0 : range.first);
    if (cuts.size() <= kMinTurns) continue;
    ranges.insert(ranges.end(), {{range.first, cuts.front()}, {cuts.back(), range.end}});
    covered += cuts.back() - cuts.front();
    loops.push_back(std::move(cuts));
  }
  if (covered <= all.size() / 2) return {};
  const auto turn = absl::MakeConstSpan(launches).subspan(loops[0][1], loops[0][2] - loops[0][1]);
  Candidate candidate;
  candidate.origin.source = StepSource::kRepeats;
  candidate.origin.name = NameOfCostliest(trace, turn);
  candidate.origin.may_be_layers = !HasInnerLoop(turn);
  absl::c_sort(loops);
  const bool ends_mid_turn = EndsMidTurn(launches, loops.back());
  if (ends_mid_turn) loops.back().push_back(all.end);
  for (const Positions& cuts : loops) {
    for (size_t i = 1; i < cuts.size(); ++i) {
      candidate.steps.push_back(StepOfLaunches(trace, launches, {cuts[i - 1], cuts[i]}));
    }
  }
  candidate.steps.back().whole = !ends_mid_turn;
  return candidate;
}

}  // namespace gpuscope::analysis
