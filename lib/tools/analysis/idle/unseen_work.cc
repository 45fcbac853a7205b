#include "tools/analysis/idle/unseen_work.h"

#include "core/model/call_classifier.h"
#include "core/model/left_out.h"

namespace gpuscope::analysis {

using base::Detail;
using cuda_api::CallRole;

std::vector<format::Interval> TimesOfUnrecordedWork(const model::Trace& trace) {
  std::vector<format::Interval> times;
  if (!model::LeftOutTransfers(trace.state)) return times;
  const bool lacks_copies = model::LeftOut(trace.state, Detail::kCopies);
  const bool lacks_memsets = model::LeftOut(trace.state, Detail::kMemsets);
  // A graph may have copy or memset nodes. If it is traced as a whole, its time includes them.
  const bool lacks_some_nodes = !model::LeftOut(trace.state, Detail::kGraphNodes);
  const bool has_one_device = trace.state.contexts_size() <= 1;
  model::CallClassifier classifier(trace.records);
  bool is_pending = false;
  for (size_t row = 0; row < trace.records.calls.size(); ++row) {
    const format::Call& call = trace.records.calls[row];
    const cuda_api::CallInfo info = classifier.Classify(call);
    const CallRole role = info.role;
    if (row > 0 && call.thread != trace.records.calls[row - 1].thread) is_pending = false;
    const bool queues =
        (lacks_copies && (role == CallRole::kCopy || role == CallRole::kAsyncCopy)) ||
        (lacks_memsets && info.Has(cuda_api::kQueuesMemset)) ||
        (lacks_some_nodes && role == CallRole::kLaunchGraph);
    if (queues && !is_pending) times.push_back({call.start_ns, format::kMaxTimeNs - call.start_ns});
    is_pending |= queues;
    if (is_pending && has_one_device && info.Has(cuda_api::kWaitsForDevice)) {
      times.back().duration_ns = call.end_ns() - times.back().start_ns;
      is_pending = false;
    }
  }
  return times;
}

}  // namespace gpuscope::analysis
