#include "analysis/communication.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"

namespace gpuscope::analysis {
namespace {

// The union of intervals that come in order of their starts.
class Union {
 public:
  // Returns the part that is new.
  format::Interval Add(const format::Interval& interval) {
    const int64_t from_ns = std::max(interval.start_ns, end_ns_);
    end_ns_ = std::max(end_ns_, interval.end_ns());
    return {from_ns, std::max(end_ns_ - from_ns, int64_t{0})};
  }

 private:
  int64_t end_ns_ = 0;
};

// One device's operations, in order.
class OverlapSweep {
 public:
  explicit OverlapSweep(bool any_transfer) : any_transfer_(any_transfer) {}

  void Add(const format::Operation& operation, const format::Shape& shape, size_t row) {
    overlap_.busy_ns += busy_.Add(operation).duration_ns;
    if (Communicates(shape)) transfers_.emplace_back(communicating_.Add(operation), row);
    if (any_transfer_ && Computes(shape)) computations_.push_back(computing_.Add(operation));
  }

  Overlap Finish(std::vector<int64_t>& exposed_ns) {
    auto next = computations_.begin();
    for (const auto& [transfer, row] : transfers_) {
      exposed_ns[row] = transfer.duration_ns;
      for (; next != computations_.end() && next->start_ns < transfer.end_ns(); ++next) {
        const int64_t shared_ns = std::min(next->end_ns(), transfer.end_ns()) -
                                  std::max(next->start_ns, transfer.start_ns);
        exposed_ns[row] -= std::max(shared_ns, int64_t{0});
        if (next->end_ns() > transfer.end_ns()) break;
      }
      overlap_.communication_ns += transfer.duration_ns;
      overlap_.exposed_ns += exposed_ns[row];
    }
    return overlap_;
  }

 private:
  bool any_transfer_;
  Union busy_, communicating_, computing_;
  // Neither overlaps itself.
  std::vector<std::pair<format::Interval, size_t>> transfers_;
  std::vector<format::Interval> computations_;
  Overlap overlap_;
};

}  // namespace

Communication MeasureCommunication(const model::Trace& trace) {
  const std::vector<format::Operation>& operations = trace.records.operations;
  const bool any_transfer = absl::c_any_of(
      operations, [&](const auto& operation) { return Communicates(trace.ShapeOf(operation)); });
  absl::flat_hash_map<uint32_t, OverlapSweep> sweeps;
  for (size_t row = 0; row < operations.size(); ++row) {
    const format::Shape& shape = trace.ShapeOf(operations[row]);
    sweeps.try_emplace(shape.device, any_transfer).first->second.Add(operations[row], shape, row);
  }
  Communication communication;
  communication.exposed_ns.resize(operations.size());
  for (auto& [device, sweep] : sweeps) {
    communication.devices[device] = sweep.Finish(communication.exposed_ns);
  }
  return communication;
}

}  // namespace gpuscope::analysis
