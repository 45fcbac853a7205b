// Perfetto's native trace as a stream of track events. Knows the schema, and nothing of GPUs.
#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/chrome/json_stream.h"
#include "tools/export/perfetto/wire.h"

namespace gpuscope::exporter {

class PerfettoStream {
 public:
  using TrackId = uint64_t;

  explicit PerfettoStream(chrome::Sink sink) : sink_(std::move(sink)) {}

  // Forgets the names interned so far. Call it before anything else.
  void StartSequence();
  // Shows in the table `metadata`, as "cr-KEY".
  void Metadata(absl::string_view key, absl::string_view value);

  TrackId Process(uint32_t pid, absl::string_view name);
  TrackId Thread(uint32_t pid, uint32_t tid, absl::string_view name);
  TrackId Track(TrackId parent, absl::string_view name);
  TrackId CounterTrack(TrackId parent, absl::string_view name, bool in_bytes);

  // These add to the next Begin or Instant.
  void Integer(absl::string_view key, int64_t value);
  void Real(absl::string_view key, double value);
  void Text(absl::string_view key, absl::string_view value);
  void FlowFrom(uint64_t id);
  void FlowTo(uint64_t id);

  // On one track these must come in time order, and nest.
  void Begin(TrackId track, int64_t time_ns, absl::string_view category, absl::string_view name);
  void Instant(TrackId track, int64_t time_ns, absl::string_view category, absl::string_view name);
  void End(TrackId track, int64_t time_ns);
  void Count(TrackId track, int64_t time_ns, double value);

  // After the sink's first failure, nothing more is passed to it.
  const absl::Status& Flush();
  const absl::Status& Finish();

 private:
  using Interned = absl::flat_hash_map<std::string, uint64_t>;

  uint64_t Intern(Interned& table, int field, absl::string_view text);
  Message& Annotation(absl::string_view key);
  TrackId Describe(Message& descriptor);
  void Name(absl::string_view category, absl::string_view name);
  void Emit(int type, TrackId track, int64_t time_ns);
  void Append(Message& packet);

  const chrome::Sink sink_;
  absl::Status status_;
  uint32_t sequence_ = 0;
  TrackId last_track_ = 0;
  Interned categories_, names_, keys_, texts_;
  Message metadata_;
  // Reused, to keep their room.
  Message newly_interned_, annotation_, event_, packet_, output_;
};

}  // namespace gpuscope::exporter
