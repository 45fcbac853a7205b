#include "core/chrome/layout.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/chrome/lanes.h"
#include "core/model/names.h"
#include "core/model/projection.h"

namespace gpuscope::chrome {
namespace {

class LayoutBuilder {
 public:
  LayoutBuilder(const model::Trace& trace, bool merged, FileIds& ids)
      : trace_(trace), records_(trace.records), merged_(merged), ids_(ids) {
    for (const pb::Device& device : trace.state.devices()) {
      if (!device.name().empty()) device_names_[device.index()] = device.name();
    }
    for (const pb::Context& context : trace.state.contexts())
      default_streams_.emplace(context.id(), context.default_stream());
  }

  Layout Build() && {
    layout_.slices.reserve(records_.EventCount() + trace_.waits.size());
    layout_.host_pid = ids_.pids.Claim(trace_.state.process().pid());
    layout_.processes.emplace_back(layout_.host_pid,
                                   merged_ ? ProcessLabel() : trace_.state.process().program());
    AddThreads();
    AddRows(records_.overheads, SliceKind::kOverhead, "CUPTI overhead");
    AddRows(records_.losses, SliceKind::kLoss, "lost data");
    AddDevices();
    return std::move(layout_);
  }

 private:
  struct Device {
    // Rows of operations, by stream and context.
    absl::btree_map<std::pair<uint32_t, uint32_t>, std::vector<uint32_t>> streams;
    std::vector<uint32_t> waits;
  };

  std::string ProcessLabel() const {
    const uint32_t capture = trace_.state.capture();
    return absl::StrCat(model::ProcessName(trace_.state.process()),
                        capture == 0 ? "" : absl::StrCat(", capture ", capture));
  }

  void Add(const format::Interval& interval, SliceKind kind, size_t row) {
    layout_.slices.push_back({interval, static_cast<uint32_t>(row), 0, kind});
  }

  // Puts the slices added since the last call on a new track. Those that overlap go on extra
  // tracks.
  void FinishTrack(uint32_t pid, uint32_t wanted_tid, const std::string& name,
                   Lanes::Nesting nesting) {
    const auto first = layout_.slices.begin() + static_cast<std::ptrdiff_t>(placed_);
    const auto earlier = [](const Slice& a, const Slice& b) {
      return std::tie(a.start_ns, b.duration_ns) < std::tie(b.start_ns, a.duration_ns);
    };
    if (!std::is_sorted(first, layout_.slices.end(), earlier)) {
      std::stable_sort(first, layout_.slices.end(), earlier);
    }
    const size_t first_track = layout_.tracks.size();
    Lanes lanes(nesting);
    for (; placed_ < layout_.slices.size(); ++placed_) {
      Slice& slice = layout_.slices[placed_];
      const size_t lane = lanes.Place(slice);
      if (first_track + lane == layout_.tracks.size()) {
        layout_.tracks.push_back({pid, ids_.tids.Claim(lane == 0 ? wanted_tid : 0),
                                  lane == 0 ? name : absl::StrCat(name, " (overlap ", lane, ")"),
                                  lane == 0 ? 0 : layout_.tracks[first_track].tid});
      }
      slice.track = (first_track + lane) & 0xFFFFFF;
    }
  }

  void AddThreads() {
    absl::flat_hash_map<uint32_t, uint32_t> names;
    for (const format::Thread& thread : records_.threads) names[thread.thread] = thread.name;
    const auto& scopes = records_.scopes;
    const auto& calls = records_.calls;
    for (size_t scope = 0, call = 0; scope < scopes.size() || call < calls.size();) {
      const uint32_t thread = std::min(scope < scopes.size() ? scopes[scope].thread : UINT32_MAX,
                                       call < calls.size() ? calls[call].thread : UINT32_MAX);
      for (; scope < scopes.size() && scopes[scope].thread == thread; ++scope) {
        if (scopes[scope].kind != pb::SCOPE_RANGE) Add(scopes[scope], SliceKind::kScope, scope);
      }
      for (; call < calls.size() && calls[call].thread == thread; ++call) {
        Add(calls[call], SliceKind::kCall, call);
      }
      const absl::string_view name = records_.strings[names[thread]];
      FinishTrack(layout_.host_pid, thread, name.empty() ? "thread" : std::string(name),
                  Lanes::kNested);
    }
  }

  template <class Row>
  void AddRows(const std::vector<Row>& rows, SliceKind kind, const std::string& name) {
    for (size_t row = 0; row < rows.size(); ++row) Add(rows[row], kind, row);
    FinishTrack(layout_.host_pid, 0, name, Lanes::kNested);
  }

  void AddDevices() {
    absl::btree_map<uint32_t, Device> devices;
    const format::Shape* previous = nullptr;
    std::vector<uint32_t>* stream = nullptr;  // of `previous`
    for (uint32_t row = 0; row < records_.operations.size(); ++row) {
      const format::Shape& shape = trace_.ShapeOf(records_.operations[row]);
      if (previous == nullptr || previous->device != shape.device ||
          previous->stream != shape.stream || previous->context != shape.context) {
        stream = &devices[shape.device].streams[{shape.stream, shape.context}];
      }
      previous = &shape;
      stream->push_back(row);
    }
    for (uint32_t row = 0; row < trace_.waits.size(); ++row) {
      if (trace_.waits[row].device != format::kNoId)
        devices[trace_.waits[row].device].waits.push_back(row);
    }
    for (const model::MemoryAccount& account : trace_.memory.accounts) {
      if (account.device != format::kNoId) devices[account.device];
    }
    for (const format::MemorySample& sample : records_.memory_samples) {
      if (sample.device != format::kNoId) devices[sample.device];
    }
    for (const auto& [index, device] : devices) AddDevice(index, device);
  }

  std::string DeviceName(uint32_t index) const {
    std::string name = absl::StrCat("GPU ", index);
    if (const auto known = device_names_.find(index); known != device_names_.end())
      absl::StrAppend(&name, " (", known->second, ")");
    return merged_ ? absl::StrCat(name, " of ", ProcessLabel()) : name;
  }

  std::string StreamName(const Device& device, uint32_t stream, uint32_t context) const {
    std::string name = absl::StrCat("stream ", stream);
    if (default_streams_.contains(std::pair(context, stream))) name += " (default)";
    const auto first = device.streams.lower_bound({stream, 0});
    const auto second = std::next(first);
    const bool ambiguous = second != device.streams.end() && second->first.first == stream;
    return ambiguous ? absl::StrCat(name, " of context ", context) : name;
  }

  void AddDevice(uint32_t index, const Device& device) {
    const uint32_t pid = layout_.device_pids[index] = ids_.pids.Generate();
    layout_.processes.emplace_back(pid, DeviceName(index));
    for (const auto& [key, operations] : device.streams) {
      const std::string name = StreamName(device, key.first, key.second);
      for (const model::ProjectedScope& scope : model::ProjectScopes(trace_, operations)) {
        const bool captured = scope.scope == model::kNoRow;
        Add(scope, captured ? SliceKind::kCapturedScope : SliceKind::kProjected,
            captured ? scope.path : scope.scope);
      }
      FinishTrack(pid, 0, name + " scopes", Lanes::kNested);
      for (const uint32_t row : operations)
        Add(records_.operations[row], SliceKind::kOperation, row);
      FinishTrack(pid, 0, name, Lanes::kFlat);
    }
    for (const uint32_t row : device.waits) {
      // A stream's wait for an event does not block the host, and Holistic Trace Analysis would
      // count its duration as kernel time.
      const format::Sync& sync = trace_.waits[row].sync;
      const bool is_instant = sync.kind == pb::SYNC_STREAM_WAIT_EVENT;
      Add({sync.start_ns, is_instant ? 0 : sync.duration_ns}, SliceKind::kWait, row);
    }
    FinishTrack(pid, 0, "syncs", Lanes::kFlat);
  }

  const model::Trace& trace_;
  const format::Records& records_;
  const bool merged_;
  FileIds& ids_;
  absl::flat_hash_map<uint32_t, absl::string_view> device_names_;
  absl::flat_hash_set<std::pair<uint32_t, uint32_t>> default_streams_;  // context and stream
  Layout layout_;
  size_t placed_ = 0;  // how many slices have been given a track
};

}  // namespace

uint32_t IdSpace::Generate() {
  while (!taken_.insert(next_).second) ++next_;
  return next_;
}

uint32_t IdSpace::Claim(uint32_t wanted) {
  return wanted != 0 && taken_.insert(wanted).second ? wanted : Generate();
}

absl::string_view ScopeCategory(const model::Trace& trace, const format::Scope& scope) {
  const bool is_operator = trace.records.sites[scope.site].role == pb::SITE_OPERATOR;
  return is_operator && !trace.state.imported_from().empty() ? "cpu_op" : "user_annotation";
}

absl::string_view CapturedScopeReason(const model::Trace& trace) {
  for (uint32_t id = 0; id < trace.records.shapes.size(); ++id) {
    if (trace.records.shapes[id].capture_path != 0) return "captured in graph";
  }
  return "launched earlier";
}

Layout BuildLayout(const model::Trace& trace, bool merged, FileIds& ids) {
  return LayoutBuilder(trace, merged, ids).Build();
}

}  // namespace gpuscope::chrome
