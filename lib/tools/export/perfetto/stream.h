// Writes Perfetto's native trace as a stream of track events. It knows Perfetto's schema, and
// nothing of GPUs.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/chrome/json_stream.h"
#include "pftrace.pb.h"

namespace gpuscope::exporter {

class PerfettoStream {
 public:
  using TrackId = uint64_t;

  explicit PerfettoStream(chrome::Sink sink) : sink_(std::move(sink)) {}

  // Forgets the names interned so far. Call it before anything else.
  void StartSequence();
  // Shows in Perfetto's table `metadata`, as "cr-KEY".
  void AddMetadata(absl::string_view key, absl::string_view value);

  // Perfetto's pids and tids are signed, so these must not exceed INT32_MAX.
  TrackId AddProcess(uint32_t pid, absl::string_view name);
  TrackId AddThread(uint32_t pid, uint32_t tid, absl::string_view name);
  TrackId AddTrack(TrackId parent, absl::string_view name);
  TrackId AddCounterTrack(TrackId parent, absl::string_view name, bool in_bytes);

  // These add to an event, whose Begin or Instant must follow before any other packet is written.
  void IntArgument(absl::string_view key, int64_t value);
  void DoubleArgument(absl::string_view key, double value);
  void TextArgument(absl::string_view key, absl::string_view value);
  void FlowFrom(uint64_t id);
  void FlowTo(uint64_t id);

  // On one track these must come in time order, and nest.
  void Begin(TrackId track, int64_t time_ns, absl::string_view category, absl::string_view name);
  void Instant(TrackId track, int64_t time_ns, absl::string_view category, absl::string_view name);
  void End(TrackId track, int64_t time_ns);
  void CounterValue(TrackId track, int64_t time_ns, double value);

  // After the sink's first failure, nothing more is passed to it.
  const absl::Status& Flush();
  const absl::Status& Finish();

 private:
  struct InternTable {
    pftrace::InternedString* (pftrace::InternedData::*add_entry)();
    absl::flat_hash_map<std::string, uint64_t> ids = {};
  };

  pftrace::TrackEvent& event() { return *packet_.mutable_track_event(); }
  pftrace::TrackDescriptor& track() { return *packet_.mutable_track_descriptor(); }

  uint64_t Intern(InternTable& table, absl::string_view text);
  pftrace::DebugAnnotation& AddArgument(absl::string_view key);
  void NameEvent(absl::string_view category, absl::string_view name);
  TrackId WriteTrack();
  void WriteEvent(pftrace::TrackEvent::Type type, TrackId track, int64_t time_ns);
  void WritePacket();

  const chrome::Sink sink_;
  absl::Status status_;
  uint32_t sequence_ = 0;
  TrackId last_track_ = 0;
  InternTable categories_{&pftrace::InternedData::add_event_categories};
  InternTable names_{&pftrace::InternedData::add_event_names};
  InternTable keys_{&pftrace::InternedData::add_debug_annotation_names};
  InternTable texts_{&pftrace::InternedData::add_debug_annotation_string_values};
  pftrace::ChromeEventBundle metadata_;
  // Each packet is written as a Trace of its own. The message is reused, to keep its memory.
  pftrace::Trace envelope_;
  pftrace::TracePacket& packet_ = *envelope_.add_packet();
  std::string buffer_;
};

}  // namespace gpuscope::exporter
