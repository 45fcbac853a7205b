// Writes traces in Perfetto's native format, with the same tracks as the Chrome trace.
#include <cmath>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/base/casts.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/loss.h"
#include "core/chrome/lanes.h"
#include "core/chrome/layout.h"
#include "core/chrome/memory_series.h"
#include "core/model/left_out.h"
#include "core/model/names.h"
#include "tools/export/labels.h"
#include "tools/export/perfetto/stream.h"
#include "tools/export/writer.h"

namespace gpuscope::exporter {
namespace {

using chrome::Slice;
using chrome::SliceKind;
using TrackId = PerfettoStream::TrackId;

class PacketWriter {
 public:
  PacketWriter(const model::Trace& trace, const chrome::Layout& layout, uint64_t first_flow,
               PerfettoStream& out)
      : trace_(trace),
        records_(trace.records),
        layout_(layout),
        first_flow_(first_flow),
        out_(out),
        labels_(records_),
        captured_scope_reason_(chrome::CapturedScopeReason(trace)) {}

  void WriteAll(chrome::FileIds& ids) {
    DescribeTracks(ids);
    for (uint32_t row = 0; row < records_.operations.size(); ++row) {
      if (HasArrow(row)) arrows_.emplace_back(trace_.operation_call[row], row);
    }
    absl::c_sort(arrows_);
    for (const Slice& slice : layout_.slices) {
      EndSlices(lanes_[slice.track], slice.start_ns);
      WriteSlice(slice);
    }
    for (Lane& lane : lanes_) EndSlices(lane, INT64_MAX);
    WriteRanges();
    WriteCounters();
  }

 private:
  struct Lane {
    TrackId track;
    std::vector<int64_t> open_ends_ns;  // outermost first
  };

  void DescribeTracks(chrome::FileIds& ids) {
    // Perfetto's ids are signed.
    const auto signed_id = [](uint32_t id, chrome::IdSpace& space) {
      return id <= INT32_MAX ? id : space.Generate();
    };
    const uint32_t host_pid = signed_id(layout_.host_pid, ids.pids);
    for (const auto& [pid, name] : layout_.processes) {
      processes_[pid] = out_.AddProcess(pid == layout_.host_pid ? host_pid : pid, name);
    }
    for (const chrome::Track& track : layout_.tracks) {
      lanes_.push_back({track.pid == layout_.host_pid
                            ? out_.AddThread(host_pid, signed_id(track.tid, ids.tids), track.name)
                            : out_.AddTrack(processes_[track.pid], track.name),
                        {}});
    }
  }

  // An end closes the innermost slice, so it must be written before a begin at the same time.
  void EndSlices(Lane& lane, int64_t until_ns) {
    for (auto& ends = lane.open_ends_ns; !ends.empty() && ends.back() <= until_ns;
         ends.pop_back()) {
      out_.End(lane.track, ends.back());
    }
  }

  void Begin(const Slice& slice, absl::string_view category, absl::string_view name) {
    out_.Begin(lanes_[slice.track].track, slice.start_ns, category, name);
    lanes_[slice.track].open_ends_ns.push_back(slice.end_ns());
  }

  void WriteSlice(const Slice& slice) {
    switch (slice.kind) {
      case SliceKind::kScope:
        return WriteScope(slice, records_.scopes[slice.row]);
      case SliceKind::kCall:
        return WriteCall(slice, records_.calls[slice.row]);
      case SliceKind::kOperation:
        return WriteOperation(slice, records_.operations[slice.row]);
      case SliceKind::kProjected:
        return Begin(slice, "gpu_user_annotation", AddScopeArguments(records_.scopes[slice.row]));
      case SliceKind::kCapturedScope:
        out_.IntArgument(captured_scope_reason_, 1);
        return Begin(slice, "gpu_user_annotation",
                     records_.strings[records_.paths[slice.row].name]);
      case SliceKind::kWait:
        return WriteWait(slice, trace_.waits[slice.row]);
      case SliceKind::kOverhead:
        return Begin(slice, "overhead", records_.strings[records_.overheads[slice.row].name]);
      case SliceKind::kLoss:
        const format::Loss& loss = records_.losses[slice.row];
        UnsignedArgument("count", loss.count);
        out_.TextArgument("meaning", base::ExplainLoss(records_.strings[loss.reason]));
        return Begin(slice, "gpuscope_loss", records_.strings[loss.reason]);
    }
  }

  // Perfetto would read a value over INT64_MAX back as negative, so that is written as text.
  void UnsignedArgument(absl::string_view key, uint64_t value) {
    if (value <= INT64_MAX) return out_.IntArgument(key, static_cast<int64_t>(value));
    out_.TextArgument(key, absl::StrCat("0x", absl::Hex(value)));
  }

  // Adds the scope's arguments to the next event, and returns the scope's name.
  absl::string_view AddScopeArguments(const format::Scope& scope) {
    for (uint32_t i = 0; i < scope.argument_count; ++i) {
      const format::Argument& argument = records_.arguments[scope.first_argument + i];
      const absl::string_view key = records_.strings[argument.key];
      if (argument.type == pb::ARGUMENT_TEXT) {
        out_.TextArgument(key, records_.strings[static_cast<uint32_t>(argument.value)]);
      } else if (argument.type == pb::ARGUMENT_DOUBLE) {
        out_.DoubleArgument(key, absl::bit_cast<double>(argument.value));
      } else if (argument.type == pb::ARGUMENT_INT) {
        out_.IntArgument(key, static_cast<int64_t>(argument.value));
      } else {
        UnsignedArgument(key, argument.value);
      }
    }
    const format::Site& site = records_.sites[scope.site];
    if (site.domain != 0) out_.TextArgument("nvtx domain", records_.strings[site.domain]);
    if (scope.state == pb::SCOPE_UNCLOSED) out_.TextArgument("scope state", "never closed");
    if (scope.state == pb::SCOPE_OPEN) out_.TextArgument("scope state", "still open");
    if (scope.start_ns == trace_.window.from_ns) out_.IntArgument("began earlier", 1);
    return records_.strings[site.name];
  }

  void WriteScope(const Slice& slice, const format::Scope& scope) {
    const absl::string_view name = AddScopeArguments(scope);
    if (scope.kind == pb::SCOPE_MARK) {
      return out_.Instant(lanes_[slice.track].track, slice.start_ns, "user_mark", name);
    }
    Begin(slice, chrome::ScopeCategory(trace_, scope), name);
  }

  // Perfetto draws an arrow from the earlier slice to the later, so an operation that seems to
  // start before its call gets none.
  bool HasArrow(uint32_t operation) const {
    const uint32_t call = trace_.operation_call[operation];
    return call != model::kNoRow &&
           records_.calls[call].start_ns <= records_.operations[operation].start_ns;
  }

  void WriteCall(const Slice& slice, const format::Call& call) {
    UnsignedArgument("correlation", call.correlation);
    if (call.result != 0) out_.IntArgument("error", call.result);
    if (const std::string& source = labels_.Source(trace_.call_stack[slice.row]); !source.empty()) {
      out_.TextArgument("source", source);
    }
    // Perfetto chains all slices that share a flow id, so each operation has an id of its own.
    for (auto arrow = absl::c_lower_bound(arrows_, std::pair(slice.row, 0U));
         arrow != arrows_.end() && arrow->first == slice.row; ++arrow) {
      out_.FlowFrom(first_flow_ + arrow->second);
    }
    Begin(slice, call.domain == pb::CALL_DRIVER ? "cuda_driver" : "cuda_runtime",
          records_.strings[call.name]);
  }

  void WriteOperation(const Slice& slice, const format::Operation& operation) {
    const format::Shape& shape = trace_.ShapeOf(operation);
    const bool is_kernel = shape.kind == pb::OPERATION_KERNEL;
    out_.IntArgument("device", shape.device);
    out_.IntArgument("stream", shape.stream);
    UnsignedArgument("correlation", operation.correlation);
    if (is_kernel) {
      out_.TextArgument("grid", absl::StrJoin(shape.grid, ", "));
      out_.TextArgument("block", absl::StrJoin(shape.block, ", "));
      out_.IntArgument("registers per thread", shape.registers_per_thread);
      out_.IntArgument("shared memory",
                       int64_t{shape.static_shared_bytes} + shape.dynamic_shared_bytes);
    }
    if (!model::RunsKernels(shape) || shape.bytes != 0) UnsignedArgument("bytes", shape.bytes);
    if (shape.collective != 0) out_.TextArgument("collective", records_.strings[shape.collective]);
    if (shape.communicator != 0)
      out_.TextArgument("communicator", records_.strings[shape.communicator]);
    if (operation.graph != 0) out_.IntArgument("graph id", operation.graph);
    if (HasArrow(slice.row)) out_.FlowTo(first_flow_ + slice.row);
    Begin(slice, absl::StrCat(is_kernel ? "" : "gpu_", model::OperationKindName(shape.kind)),
          labels_.Operation(operation.shape));
  }

  void WriteWait(const Slice& slice, const model::Wait& wait) {
    UnsignedArgument("correlation", wait.sync.correlation);
    if (wait.sync.stream != format::kNoId) out_.IntArgument("stream", wait.sync.stream);
    if (wait.recorded_stream != format::kNoId)
      out_.IntArgument("wait_on_stream", wait.recorded_stream);
    Begin(slice, "cuda_sync", model::SyncName(wait.sync.kind));
  }

  void WriteRanges() {
    std::vector<const format::Scope*> ranges;
    for (const format::Scope& scope : records_.scopes) {
      if (scope.kind == pb::SCOPE_RANGE) ranges.push_back(&scope);
    }
    absl::c_stable_sort(ranges, [](auto* a, auto* b) { return a->start_ns < b->start_ns; });
    chrome::Lanes lanes(chrome::Lanes::kFlat);
    std::vector<TrackId> tracks;
    for (const format::Scope* range : ranges) {
      const size_t lane = lanes.Place(*range);
      if (lane == tracks.size())
        tracks.push_back(out_.AddTrack(processes_[layout_.host_pid], "ranges"));
      out_.Begin(tracks[lane], range->start_ns, "user_range", AddScopeArguments(*range));
      out_.End(tracks[lane], range->end_ns());
    }
  }

  void WriteCounters() {
    absl::flat_hash_map<uint32_t, TrackId> tracks;  // by name
    for (const format::Counter& counter : records_.counters) {
      const auto value = absl::bit_cast<double>(counter.value_bits);
      if (!std::isfinite(value)) continue;
      TrackId& track = tracks[counter.name];
      if (track == 0) {
        track = out_.AddCounterTrack(processes_[layout_.host_pid], records_.strings[counter.name],
                                     false);
      }
      out_.CounterValue(track, counter.time_ns, value);
    }
    for (const auto& series : chrome::MemorySeriesOf(trace_, trace_.state.start_ns())) {
      const TrackId track =
          out_.AddCounterTrack(processes_[layout_.PidOf(series.device)], series.name, true);
      for (const auto& [time_ns, bytes] : series.points) {
        out_.CounterValue(track, time_ns, static_cast<double>(bytes));
      }
    }
  }

  const model::Trace& trace_;
  const format::Records& records_;
  const chrome::Layout& layout_;
  const uint64_t first_flow_;
  PerfettoStream& out_;
  Labels labels_;
  const absl::string_view captured_scope_reason_;
  absl::flat_hash_map<uint32_t, TrackId> processes_;   // by pid
  std::vector<Lane> lanes_;                            // by track of the layout
  std::vector<std::pair<uint32_t, uint32_t>> arrows_;  // call and operation, in order
};

class PerfettoFile : public Writer {
 public:
  explicit PerfettoFile(chrome::Sink sink) : out_(std::move(sink)) {}

  absl::Status Add(const Origin& origin, model::Trace trace) override {
    out_.StartSequence();
    const std::string key = absl::StrCat("gpuscope-", traces_++, "-");
    out_.AddMetadata(key + "process", model::ProcessName(trace.state.process()));
    if (origin.merged) out_.AddMetadata(key + "clock", collectives::DescribeOffset(origin.offset));
    if (const auto& left_out = trace.state.cupti().left_out(); !left_out.empty())
      out_.AddMetadata(key + "left-out", absl::StrJoin(left_out, ","));
    for (const auto& [reason, count] : trace.losses) {
      out_.AddMetadata(absl::StrCat(key, "loss-", reason), absl::StrCat(count));
    }
    const chrome::Layout layout = chrome::BuildLayout(trace, origin.merged, ids_);
    PacketWriter(trace, layout, next_flow_, out_).WriteAll(ids_);
    next_flow_ += trace.records.operations.size();
    return out_.Flush();
  }
  absl::Status Finish() override { return out_.Finish(); }

 private:
  PerfettoStream out_;
  chrome::FileIds ids_;
  size_t traces_ = 0;
  uint64_t next_flow_ = 1;
};

}  // namespace

std::unique_ptr<Writer> PerfettoWriter(chrome::Sink sink) {
  return std::make_unique<PerfettoFile>(std::move(sink));
}

}  // namespace gpuscope::exporter
