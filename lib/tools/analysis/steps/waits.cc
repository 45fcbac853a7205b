#include "tools/analysis/steps/waits.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/tally.h"
#include "core/model/call_classifier.h"
#include "core/model/sorting.h"
#include "core/model/stacks.h"
#include "tools/analysis/steps/majority.h"

namespace gpuscope::analysis {
namespace {

using cuda_api::CallRole;
using model::kNoRow;

// The launches from one wait to the next, kernels among them. Waits with no kernel between them
// count as one.
struct Segment {
  uint32_t end_launch = 0;  // its launches begin where those of the previous segment end
  uint32_t wait = 0;        // the call that ends it
};

// Numbers the places from which a program waits. A place is a CUDA call with its innermost callers,
// so it is a node of a tree in which each wait lies on one path: "cudaStreamSynchronize", that call
// in "synchronize", that call in "synchronize" in "sample".
class WaitPlaces {
 public:
  explicit WaitPlaces(const format::Records& records) : records_(records) {}

  // Returns the wait's outermost node.
  uint32_t Add(uint32_t name, bool follows_download, uint32_t stack) {
    const auto [known, is_new] = leaves_.try_emplace({name, follows_download, stack}, 0);
    if (!is_new) return known->second;
    uint32_t node = Child(0, {name, follows_download, 0, 0});
    // The native path from one line of Python changes as the interpreter specialises its code.
    if (const uint32_t python = model::InnermostPythonFrame(records_, stack); python != 0)
      stack = python;
    for (; stack != 0; stack = records_.stacks[stack].caller) {
      const format::Stack& frame = records_.stacks[stack];
      node = Child(node, {frame.module, frame.offset, frame.function, frame.line});
    }
    for (uint32_t inner = node; inner != 0; inner = nodes_[inner].parent) ++nodes_[inner].stacks;
    return known->second = node;
  }

  // The nodes on the path to `leaf`, but for those that hold the same waits as their parents.
  const std::vector<uint32_t>& Distinct(uint32_t leaf) {
    std::vector<uint32_t>& path = paths_[leaf];
    if (!path.empty()) return path;
    for (uint32_t node = leaf; node != 0; node = nodes_[node].parent) {
      if (nodes_[node].stacks != nodes_[nodes_[node].parent].stacks) path.push_back(node);
    }
    return path;
  }

 private:
  using Frame = std::tuple<uint32_t, uint64_t, uint32_t, uint32_t>;
  struct Node {
    uint32_t parent = 0;
    uint32_t stacks = 0;  // how many different stacks pass through it
  };

  uint32_t Child(uint32_t parent, const Frame& frame) {
    const auto [child, is_new] = children_.try_emplace({parent, frame}, nodes_.size());
    if (is_new) nodes_.push_back({parent, 0});
    return child->second;
  }

  const format::Records& records_;
  std::vector<Node> nodes_{1};
  absl::flat_hash_map<std::pair<uint32_t, Frame>, uint32_t> children_;
  absl::flat_hash_map<std::tuple<uint32_t, bool, uint32_t>, uint32_t> leaves_;
  absl::flat_hash_map<uint32_t, std::vector<uint32_t>> paths_;
};

class WaitLoop {
 public:
  WaitLoop(const model::Trace& trace, const Launches& launches,
           absl::FunctionRef<bool(uint32_t call)> counts)
      : trace_(trace), launches_(launches), places_(trace.records) {
    first_launch_ = static_cast<uint32_t>(CountLoadingLaunches(trace, launches));
    ListSegments(ListWaits(counts));
  }

  Candidate Find(size_t min_steps) {
    if (segments_.size() < min_steps) return {};
    std::vector<uint32_t> cuts(segments_.size());
    absl::c_iota(cuts, 0);
    for (std::vector<uint32_t> outer; !(outer = OuterLoop(cuts)).empty();) cuts = std::move(outer);
    return min_steps > 1 && (IsLopsided(cuts) || HoldsSeveralPasses(cuts)) ? Candidate()
                                                                           : StepsAt(cuts);
  }

 private:
  // What the launches between two cuts are.
  struct Turn {
    uint64_t content = 0;
    uint64_t outline = 0;  // like `content`, but any kernel stands for any other
    uint64_t kinds = 0;    // a bit for each kind of launch, chosen by its hash
  };

  const format::Call& CallOf(uint32_t row) const { return trace_.records.calls[row]; }

  // In order of time.
  std::vector<uint32_t> ListWaits(absl::FunctionRef<bool(uint32_t call)> counts) const {
    model::CallClassifier classifier(trace_.records);
    std::vector<uint32_t> waits;
    for (uint32_t call = 0; call < trace_.records.calls.size(); ++call) {
      if (classifier.Classify(CallOf(call)).role == CallRole::kSync && counts(call))
        waits.push_back(call);
    }
    for (const Launch& launch : launches_) {
      if (!launch.downloads || launch.is_graph || launch.call == kNoRow) continue;
      const bool blocks = launch.downloads_to_pageable ||
                          classifier.Classify(CallOf(launch.call)).role == CallRole::kCopy;
      if (blocks && counts(launch.call)) waits.push_back(launch.call);
    }
    model::SortRows(
        waits, [&](uint32_t a, uint32_t b) { return CallOf(a).start_ns < CallOf(b).start_ns; });
    return waits;
  }

  void ListSegments(const std::vector<uint32_t>& waits) {
    // The library takes only so many stacks in a second. A wait without one most likely comes from
    // the place of the last wait that followed the same launch.
    absl::flat_hash_map<std::pair<uint32_t, uint64_t>, uint32_t> last_stacks;
    uint32_t next = first_launch_;
    bool has_kernels = false, only_downloads = false;
    for (const uint32_t wait : waits) {
      const format::Call& call = CallOf(wait);
      const uint32_t earlier = next;
      for (; next < launches_.size() && launches_[next].time_ns <= call.start_ns; ++next) {
        has_kernels |= launches_[next].runs_kernels;
        only_downloads &= launches_[next].downloads;
      }
      if (std::exchange(has_kernels, false)) {
        segments_.push_back({next, wait});
        only_downloads = true;
      } else if (segments_.empty()) {
        continue;
      } else if (only_downloads && next > earlier) {
        segments_.back() = {next, wait};  // fetching the results is still part of the step
      }
      const Launch& last = launches_[next - 1];
      uint32_t& stack = last_stacks[{call.name, last.content}];
      if (trace_.call_stack[wait] != 0) stack = trace_.call_stack[wait];
      wait_places_.emplace_back(segments_.size() - 1,
                                places_.Add(call.name, last.downloads, stack));
    }
  }

  absl::Span<const Launch> LaunchesOf(const std::vector<uint32_t>& cuts, size_t turn) const {
    const uint32_t first = turn == 0 ? first_launch_ : segments_[cuts[turn - 1]].end_launch;
    return absl::MakeConstSpan(launches_).subspan(first, segments_[cuts[turn]].end_launch - first);
  }

  // `cuts` are the segments that end turns. Returns those of them that end the turns of a loop
  // around these turns, or nothing.
  std::vector<uint32_t> OuterLoop(const std::vector<uint32_t>& cuts) {
    if (cuts.size() < 2 * kMinTurns) return {};
    std::vector<Turn> turns(cuts.size());
    // By place, or else by what the turn launched: positions in `cuts`.
    absl::btree_map<std::pair<bool, uint64_t>, std::vector<uint32_t>> anchors;
    auto place = wait_places_.begin();
    for (uint32_t turn = 0; turn < cuts.size(); ++turn) {
      for (const Launch& launch : LaunchesOf(cuts, turn)) {
        if (!launch.runs_kernels) continue;
        turns[turn].content += launch.content;
        turns[turn].outline += launch.is_graph ? launch.content : 1;
        turns[turn].kinds |= uint64_t{1} << (launch.content % 64);
      }
      anchors[{false, turns[turn].content}].push_back(turn);
      for (; place != wait_places_.end() && place->first <= cuts[turn]; ++place) {
        if (place->first < cuts[turn]) continue;
        for (const uint32_t node : places_.Distinct(place->second)) {
          std::vector<uint32_t>& positions = anchors[{true, node}];
          if (positions.empty() || positions.back() != turn) positions.push_back(turn);
        }
      }
    }
    // Turns that each pass through layers are steps, even if the length decides on some kernels.
    const auto outline = FindMajority(turns.size(), [&](size_t i) { return turns[i].outline; });
    if (outline.count * 5 > turns.size() * 3) {
      size_t turn = turns.size() - 1;
      while (turns[turn].outline != outline.value) --turn;
      if (HasInnerLoop(LaunchesOf(cuts, turn))) return {};
    }
    const auto usual = FindMajority(turns.size(), [&](size_t i) { return turns[i].content; });
    std::optional<Turn> inner;  // set if most turns are alike, and so form a loop of their own
    if (usual.count * 5 > turns.size() * 3) inner = turns[anchors[{false, usual.value}].back()];
    const std::vector<uint32_t>* best = nullptr;
    std::tuple<int64_t, int64_t, size_t, uint32_t> best_rank;
    for (const auto& anchor : anchors) {
      const std::vector<uint32_t>& at = anchor.second;
      if (at.size() < kMinTurns) continue;
      const auto period = FindMajority(at.size() - 1, [&](size_t i) { return at[i + 1] - at[i]; });
      if (!period.IsUsual(at.size() - 1) || period.value < 2 ||
          at.size() * period.value * 5 < cuts.size() * 3 ||
          (inner && !EndsPass(at, turns, *inner))) {
        continue;
      }
      // An anchor that the waits of the set-up share has more turns, but odd ones.
      const auto regularity = static_cast<int64_t>(2 * period.count - at.size());
      const std::tuple rank(-int64_t{period.value}, regularity, at.size(), at.back());
      if (best == nullptr || rank > best_rank) std::tie(best, best_rank) = std::pair(&at, rank);
    }
    std::vector<uint32_t> outer;
    if (best == nullptr) return outer;
    for (const uint32_t turn : *best) outer.push_back(cuts[turn]);
    return outer;
  }

  // Whether the turns at `positions` end a pass through layers that each wait, as a model's head
  // does. A prefill comes before the other turns instead, and a step that now and then does extra
  // work runs the usual kernels too.
  static bool EndsPass(const std::vector<uint32_t>& positions, const std::vector<Turn>& turns,
                       const Turn& usual) {
    return positions.front() > 0 && positions.back() + 1 == turns.size() &&
           (usual.kinds & ~turns[positions.back()].kinds) != 0;
  }

  // Whether one turn, or what follows the last, is most of the run. The waits are then those of the
  // program's set-up, and its loop has none.
  bool IsLopsided(const std::vector<uint32_t>& cuts) const {
    const auto gpu_ns = [](absl::Span<const Launch> launches) {
      int64_t sum_ns = 0;
      for (const Launch& launch : launches) base::Accumulate(sum_ns, launch.gpu_ns);
      return sum_ns;
    };
    const auto all = absl::MakeConstSpan(launches_).subspan(first_launch_);
    auto longest = absl::MakeConstSpan(launches_).subspan(segments_[cuts.back()].end_launch);
    for (size_t turn = 0; turn < cuts.size(); ++turn) {
      if (LaunchesOf(cuts, turn).size() > longest.size()) longest = LaunchesOf(cuts, turn);
    }
    // An eager prompt has more launches than all the graphs of a short generation.
    const auto graphs =
        static_cast<size_t>(absl::c_count_if(all, [](const Launch& l) { return l.is_graph; }));
    return longest.size() > all.size() / 2 && gpu_ns(longest) > gpu_ns(all) / 4 &&
           (graphs + 2 < cuts.size() || graphs < 2 || graphs > 2 * cuts.size());
  }

  // Whether the usual turn is just one graph, or one pass through a model, several times over. The
  // program then waits only now and then, as to log a result.
  bool HoldsSeveralPasses(const std::vector<uint32_t>& cuts) const {
    constexpr size_t kMaxPasses = 1024;
    Launches kernels;
    absl::c_copy_if(LaunchesOf(cuts, cuts.size() / 2), std::back_inserter(kernels),
                    [](const Launch& launch) { return launch.runs_kernels; });
    for (size_t passes = std::min(kernels.size(), kMaxPasses); passes > 1; --passes) {
      const auto rest = absl::MakeConstSpan(kernels).subspan(kernels.size() / passes);
      if (kernels.size() % passes == 0 &&
          std::equal(rest.begin(), rest.end(), kernels.begin(), RunSameWork))
        return HasInnerLoop(absl::MakeConstSpan(kernels).first(kernels.size() / passes));
    }
    return false;
  }

  // A step begins as the previous step's wait returns, so the host code before its first launch is
  // part of it. All the steps are put on one thread, since they follow each other.
  Candidate StepsAt(const std::vector<uint32_t>& cuts) const {
    Candidate candidate;
    std::vector<int64_t> gaps_ns;
    int64_t start_ns = FirstStartNs(cuts);
    const auto add_step = [&](int64_t end_ns) -> Step& {
      end_ns = std::max(end_ns, start_ns);
      Step& step = candidate.steps.emplace_back();
      step.host = {start_ns, end_ns - start_ns};
      start_ns = end_ns;
      return step;
    };
    for (size_t turn = 0; turn < cuts.size(); ++turn) {
      if (turn > 0) {
        gaps_ns.push_back(std::max(LaunchesOf(cuts, turn)[0].time_ns - start_ns, int64_t{0}));
      }
      add_step(CallOf(segments_[cuts[turn]].wait).end_ns()).lacks_gap = turn == 0;
    }
    candidate.typical_gap_ns = base::Percentile(gaps_ns, 50).value_or(0);
    candidate.steps[0].whole = !BeginsMidTurn(cuts);
    const auto rest = absl::MakeConstSpan(launches_).subspan(segments_[cuts.back()].end_launch);
    const auto last = LaunchesOf(cuts, cuts.size() - 1);
    if (absl::c_any_of(rest, [](const Launch& launch) { return launch.runs_kernels; }) &&
        rest.size() <= last.size() && rest[0].content == last[0].content) {
      add_step(CallOf(rest.back().call).end_ns()).whole = false;
    }
    const uint32_t wait = segments_[cuts[cuts.size() / 2]].wait;
    const uint32_t frame = model::BlamedFrame(trace_.records, trace_.call_stack[wait]);
    candidate.origin.source = StepSource::kWait;
    candidate.origin.name = std::string(trace_.records.strings[CallOf(wait).name]);
    candidate.origin.caller =
        std::string(trace_.records.strings[trace_.records.stacks[frame].function]);
    return candidate;
  }

  // The first step's own uploads look like the end of loading, so they are found from the second's.
  int64_t FirstStartNs(const std::vector<uint32_t>& cuts) const {
    uint32_t first = first_launch_;
    if (cuts.size() < 2) return launches_[first].time_ns;
    const auto second = LaunchesOf(cuts, 1);
    auto lead = absl::c_find_if(second, [](const Launch& launch) { return launch.runs_kernels; });
    while (first > 0 && lead != second.begin() && (--lead)->content == launches_[first - 1].content)
      --first;
    return launches_[first].time_ns;
  }

  // Whether the first turn is only the end of one like the second.
  bool BeginsMidTurn(const std::vector<uint32_t>& cuts) const {
    if (cuts.size() < 2 || first_launch_ > 0) return false;
    const auto first = LaunchesOf(cuts, 0), second = LaunchesOf(cuts, 1);
    return first.size() < second.size() &&
           std::equal(first.rbegin(), first.rend(), second.rbegin(), RunSameWork);
  }

  const model::Trace& trace_;
  const Launches& launches_;
  uint32_t first_launch_ = 0;
  std::vector<Segment> segments_;
  WaitPlaces places_;
  std::vector<std::pair<uint32_t, uint32_t>> wait_places_;  // for each wait: its segment and leaf
};

// "decode" and "context::decode" both name llama::context::decode.
bool IsNamed(absl::string_view function, absl::string_view name) {
  return absl::ConsumeSuffix(&function, name) &&
         (function.empty() || absl::EndsWith(function, "::"));
}

// By stack: whether any of its frames is in the function.
std::vector<bool> StacksInFunction(const format::Records& records, absl::string_view function) {
  std::vector<bool> is_inside(records.stacks.size());
  // A stack's id is above its caller's.
  for (uint32_t id = 1; id < is_inside.size(); ++id) {
    const format::Stack& frame = records.stacks[id];
    is_inside[id] = is_inside[frame.caller] || IsNamed(records.strings[frame.function], function);
  }
  return is_inside;
}

}  // namespace

Candidate FindWaitSteps(const model::Trace& trace, const Launches& launches, uint32_t thread) {
  if (LacksLaunchCalls(trace)) return {};
  return WaitLoop(trace, launches,
                  [&](uint32_t call) {
                    return thread == format::kNoId || trace.CallerOf(call) == thread;
                  })
      .Find(kMinTurns);
}

// A stack does not show where one call of the function ends and the next begins. A CUDA call from
// outside the function does. Where there are none, each turn of the function's waits is one call.
Candidate FindNativeFunctionSteps(const model::Trace& trace, const Launches& launches,
                                  absl::string_view function) {
  const std::vector<format::Call>& calls = trace.records.calls;
  const std::vector<bool> is_inside = StacksInFunction(trace.records, function);
  Candidate runs;
  size_t total_calls = 0, run_calls = 0, max_run_calls = 0;
  uint32_t start = 0;  // the call after the last one that is known to be outside
  for (uint32_t call = 0; call < calls.size(); ++call) {
    const uint32_t stack = trace.call_stack[call];
    if (calls[call].thread != calls[start].thread) std::tie(start, run_calls) = std::pair(call, 0);
    if (stack == 0) continue;
    if (!is_inside[stack]) {
      std::tie(start, run_calls) = std::pair(std::min<size_t>(call + 1, calls.size() - 1), 0);
      continue;
    }
    if (run_calls++ == 0) runs.steps.emplace_back().thread = calls[call].thread;
    runs.steps.back().host = {calls[start].start_ns, calls[call].end_ns() - calls[start].start_ns};
    max_run_calls = std::max(max_run_calls, run_calls);
    ++total_calls;
  }
  if (max_run_calls > total_calls / 2 && !LacksLaunchCalls(trace)) {
    Candidate turns = WaitLoop(trace, launches, [&](uint32_t call) {
                        return is_inside[trace.call_stack[call]];
                      }).Find(1);
    if (turns.size() > runs.size()) runs = std::move(turns);
  }
  runs.origin = {};
  runs.origin.source = StepSource::kNativeFunction;
  runs.origin.name = std::string(function);
  return runs;
}

}  // namespace gpuscope::analysis
