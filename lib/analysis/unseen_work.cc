#include "analysis/unseen_work.h"

#include "absl/strings/match.h"
#include "model/left_out.h"

namespace gpuscope::analysis {

using base::CallRole;
using base::Detail;

std::vector<format::Interval> TimesOfUnseenWork(const model::Trace& trace,
                                                const std::vector<CallRole>& call_role) {
  std::vector<format::Interval> times;
  if (!model::LeftOutTransfers(trace.state)) return times;
  const bool lacks_copies = model::LeftOut(trace.state, Detail::kCopies);
  const bool lacks_memsets = model::LeftOut(trace.state, Detail::kMemsets);
  // A whole graph's time takes in all its nodes.
  const bool lacks_some_nodes = !model::LeftOut(trace.state, Detail::kGraphNodes);
  const bool has_one_device = trace.state.contexts_size() <= 1;
  bool is_pending = false;
  for (size_t row = 0; row < call_role.size(); ++row) {
    const format::Call& call = trace.records.calls[row];
    const absl::string_view name = trace.records.strings[call.name];
    const CallRole role = call_role[row];
    if (row > 0 && call.thread != trace.records.calls[row - 1].thread) is_pending = false;
    const bool queues =
        (lacks_copies && (role == CallRole::kCopy || role == CallRole::kAsyncCopy)) ||
        (lacks_memsets && absl::StrContains(name, "Memset")) ||
        (lacks_some_nodes && role == CallRole::kLaunchGraph);
    if (queues && !is_pending) times.push_back({call.start_ns, format::kMaxTimeNs - call.start_ns});
    is_pending |= queues;
    if (is_pending && has_one_device && role == CallRole::kSync &&
        (absl::StrContains(name, "Device") || absl::StrContains(name, "Ctx"))) {
      times.back().duration_ns = call.end_ns() - times.back().start_ns;
      is_pending = false;
    }
  }
  return times;
}

}  // namespace gpuscope::analysis
