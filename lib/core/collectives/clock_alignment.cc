#include "core/collectives/clock_alignment.h"

#include <algorithm>
#include <cstdlib>
#include <queue>

#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "core/model/times.h"

namespace gpuscope::collectives {
namespace {

using Basis = ClockOffset::Basis;
using format::kMaxTimeNs;

int64_t ClampedSum(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) sum = a;
  return std::clamp(sum, -kMaxTimeNs, kMaxTimeNs);
}

// The offset that moves the times of `clock` onto another clock.
struct Link {
  // A priority queue then yields the link with the least uncertainty first.
  bool operator<(const Link& other) const {
    return offset.uncertainty_ns > other.offset.uncertainty_ns;
  }

  uint32_t clock;
  ClockOffset offset;
};
using Links = std::vector<std::vector<Link>>;  // indexed by that other clock

Links LinksBetweenClocks(const std::vector<Team>& teams, const std::vector<uint32_t>& clocks) {
  Links links(clocks.size());
  for (const Team& team : teams) {
    const uint32_t first = clocks[team[0].participant->process];
    for (const auto& [participant, pairing] : team) {
      const uint32_t clock = clocks[participant->process];
      if (clock == first || !pairing.offset_is_reliable) continue;
      ClockOffset offset{Basis::kCollectives, 0, pairing.offset_ns, pairing.uncertainty_ns,
                         pairing.pairs};
      links[first].push_back({clock, offset});
      offset.offset_ns = -offset.offset_ns;
      links[clock].push_back({first, offset});
    }
  }
  return links;
}

// Reaches each clock by the chain of links that leaves the least uncertainty.
void AlignWith(uint32_t root, const Links& links, std::vector<std::optional<ClockOffset>>& known) {
  std::priority_queue<Link> next;
  next.push({root, {root == 0 ? Basis::kFirstHost : Basis::kNoMatch, root}});
  while (!next.empty()) {
    const Link reached = next.top();
    next.pop();
    if (known[reached.clock]) continue;
    known[reached.clock] = reached.offset;
    for (Link link : links[reached.clock]) {
      ClockOffset& offset = link.offset;
      offset.reference = root;
      offset.offset_ns = ClampedSum(offset.offset_ns, reached.offset.offset_ns);
      offset.uncertainty_ns = ClampedSum(offset.uncertainty_ns, reached.offset.uncertainty_ns);
      next.push(link);
    }
  }
}

}  // namespace

void ClockAligner::Add(const model::Trace& trace) {
  const auto position = static_cast<uint32_t>(clock_of_trace_.size());
  const std::string& host = trace.state.process().host();
  clock_of_trace_.push_back(
      host.empty() ? position : clock_of_host_.try_emplace(host, position).first->second);
  log_.Add(trace, position, [](size_t, Collective&) { return true; });
}

bool ClockAligner::HasSeveralClocks() const {
  return std::any_of(clock_of_trace_.begin(), clock_of_trace_.end(), [](auto c) { return c != 0; });
}

std::vector<ClockOffset> ClockAligner::Finish() const {
  const Links links = LinksBetweenClocks(
      HasSeveralClocks() ? log_.FindTeams() : std::vector<Team>(), clock_of_trace_);
  std::vector<std::optional<ClockOffset>> known(clock_of_trace_.size());
  std::vector<ClockOffset> offsets;
  offsets.reserve(clock_of_trace_.size());
  for (const uint32_t clock : clock_of_trace_) {
    AlignWith(clock, links, known);
    offsets.push_back(known[clock].value_or(ClockOffset{}));
  }
  return offsets;
}

std::string DescribeOffset(const ClockOffset& offset) {
  if (offset.basis == Basis::kFirstHost) return "on the first trace's clock";
  if (offset.basis == Basis::kNoMatch) {
    return "left on its own clock: none of its collectives match those of the first trace's host";
  }
  return absl::StrCat(
      offset.offset_ns == 0 ? "not moved"
                            : absl::StrCat("moved by ", offset.offset_ns < 0 ? "-" : "+",
                                           base::FormatDuration(std::abs(offset.offset_ns))),
      "; ", offset.collectives, " collectives put it within ",
      base::FormatDuration(offset.uncertainty_ns), " of ",
      offset.reference == 0 ? "the first trace's clock"
                            : absl::StrCat("the clock of trace ", offset.reference + 1,
                                           ", but none tie it to the first"));
}

void ShiftTrace(model::Trace& trace, int64_t offset_ns) {
  if (offset_ns == 0) return;
  const auto shifted = [&](int64_t time_ns) { return model::ShiftedTime(time_ns, offset_ns); };
  model::ShiftTimes(trace.records, offset_ns);
  for (model::Wait& wait : trace.waits) wait.sync.start_ns = shifted(wait.sync.start_ns);
  for (model::MemoryChange& change : trace.memory.changes) change.time_ns = shifted(change.time_ns);
  // An open side of the window stays open.
  if (trace.window.from_ns != 0) trace.window.from_ns = shifted(trace.window.from_ns);
  if (trace.window.to_ns != kMaxTimeNs) trace.window.to_ns = shifted(trace.window.to_ns);
  trace.state.set_start_ns(shifted(trace.state.start_ns()));
  trace.state.set_until_ns(shifted(trace.state.until_ns()));
  if (trace.state.has_snapshot()) {
    pb::Snapshot& snapshot = *trace.state.mutable_snapshot();
    snapshot.set_time_ns(shifted(snapshot.time_ns()));
    snapshot.set_scope_start_ns(shifted(snapshot.scope_start_ns()));
  }
}

}  // namespace gpuscope::collectives
