#include "tools/export/perfetto/stream.h"

#include "tools/export/labels.h"

namespace gpuscope::exporter {
namespace {

// Field numbers, by message, from Perfetto's protos/perfetto/trace.
constexpr int kTracePacket = 1;
namespace packet {
constexpr int kChromeEvents = 5, kTimestamp = 8, kSequenceId = 10, kTrackEvent = 11,
              kInternedData = 12, kSequenceFlags = 13, kTrackDescriptor = 60;
constexpr int kStateCleared = 1, kNeedsState = 2;  // flags
}  // namespace packet
namespace metadata {
constexpr int kInBundle = 2, kName = 1, kStringValue = 2;
}
namespace track {
constexpr int kUuid = 1, kName = 2, kProcess = 3, kThread = 4, kParentUuid = 5, kCounter = 8;
constexpr int kPid = 1, kTid = 2, kThreadName = 5, kProcessName = 6;  // within those
constexpr int kUnit = 3, kUnitBytes = 3;
}  // namespace track
namespace event {
constexpr int kCategoryIids = 3, kAnnotations = 4, kType = 9, kNameIid = 10, kTrackUuid = 11,
              kDoubleValue = 44, kFlowIds = 47, kTerminatingFlowIds = 48;
constexpr int kBegin = 1, kEnd = 2, kInstant = 3, kCounter = 4;  // types
}  // namespace event
namespace annotation {
constexpr int kNameIid = 1, kInt = 4, kDouble = 5, kStringIid = 17;
}
namespace interned {
constexpr int kCategories = 1, kNames = 2, kKeys = 3, kTexts = 29;
constexpr int kIid = 1, kText = 2;  // within those
}  // namespace interned

constexpr size_t kBufferBytes = 256 << 10;

}  // namespace

void PerfettoStream::StartSequence() {
  ++sequence_;
  for (Interned* table : {&categories_, &names_, &keys_, &texts_}) table->clear();
  Append(packet_.Clear().Varint(packet::kSequenceFlags, packet::kStateCleared));
}

void PerfettoStream::Metadata(absl::string_view key, absl::string_view value) {
  Message entry;
  entry.Bytes(metadata::kName, key).Bytes(metadata::kStringValue, PortableText(value));
  metadata_.Nested(metadata::kInBundle, entry);
}

// In a second bundle, Perfetto would put a number into every key.
const absl::Status& PerfettoStream::Finish() {
  Append(packet_.Clear().Nested(packet::kChromeEvents, metadata_));
  return Flush();
}

PerfettoStream::TrackId PerfettoStream::Describe(Message& descriptor) {
  descriptor.Varint(track::kUuid, ++last_track_);
  Append(packet_.Clear().Nested(packet::kTrackDescriptor, descriptor));
  return last_track_;
}

PerfettoStream::TrackId PerfettoStream::Process(uint32_t pid, absl::string_view name) {
  Message process;
  process.Varint(track::kPid, pid).Bytes(track::kProcessName, PortableText(name));
  return Describe(Message().Nested(track::kProcess, process));
}

PerfettoStream::TrackId PerfettoStream::Thread(uint32_t pid, uint32_t tid, absl::string_view name) {
  Message thread;
  thread.Varint(track::kPid, pid)
      .Varint(track::kTid, tid)
      .Bytes(track::kThreadName, PortableText(name));
  return Describe(Message().Nested(track::kThread, thread));
}

PerfettoStream::TrackId PerfettoStream::Track(TrackId parent, absl::string_view name) {
  return Describe(
      Message().Varint(track::kParentUuid, parent).Bytes(track::kName, PortableText(name)));
}

PerfettoStream::TrackId PerfettoStream::CounterTrack(TrackId parent, absl::string_view name,
                                                     bool in_bytes) {
  Message counter;
  if (in_bytes) counter.Varint(track::kUnit, track::kUnitBytes);
  return Describe(Message()
                      .Varint(track::kParentUuid, parent)
                      .Bytes(track::kName, PortableText(name))
                      .Nested(track::kCounter, counter));
}

uint64_t PerfettoStream::Intern(Interned& table, int field, absl::string_view text) {
  const auto [entry, added] = table.try_emplace(text, table.size() + 1);
  if (added) {
    newly_interned_.Nested(
        field,
        Message().Varint(interned::kIid, entry->second).Bytes(interned::kText, PortableText(text)));
  }
  return entry->second;
}

Message& PerfettoStream::Annotation(absl::string_view key) {
  // Perfetto rejects an annotation with no name.
  const uint64_t id = Intern(keys_, interned::kKeys, key.empty() ? format::kNamelessScope : key);
  return annotation_.Clear().Varint(annotation::kNameIid, id);
}

void PerfettoStream::Integer(absl::string_view key, int64_t value) {
  event_.Nested(event::kAnnotations, Annotation(key).Varint(annotation::kInt, value));
}

void PerfettoStream::Real(absl::string_view key, double value) {
  event_.Nested(event::kAnnotations, Annotation(key).Double(annotation::kDouble, value));
}

void PerfettoStream::Text(absl::string_view key, absl::string_view value) {
  const uint64_t id = Intern(texts_, interned::kTexts, value);
  event_.Nested(event::kAnnotations, Annotation(key).Varint(annotation::kStringIid, id));
}

void PerfettoStream::FlowFrom(uint64_t id) { event_.Fixed64(event::kFlowIds, id); }
void PerfettoStream::FlowTo(uint64_t id) { event_.Fixed64(event::kTerminatingFlowIds, id); }

void PerfettoStream::Name(absl::string_view category, absl::string_view name) {
  event_.Varint(event::kCategoryIids, Intern(categories_, interned::kCategories, category));
  event_.Varint(event::kNameIid,
                Intern(names_, interned::kNames, name.empty() ? format::kNamelessScope : name));
}

void PerfettoStream::Begin(TrackId track, int64_t time_ns, absl::string_view category,
                           absl::string_view name) {
  Name(category, name);
  Emit(event::kBegin, track, time_ns);
}

void PerfettoStream::Instant(TrackId track, int64_t time_ns, absl::string_view category,
                             absl::string_view name) {
  Name(category, name);
  Emit(event::kInstant, track, time_ns);
}

void PerfettoStream::End(TrackId track, int64_t time_ns) { Emit(event::kEnd, track, time_ns); }

void PerfettoStream::Count(TrackId track, int64_t time_ns, double value) {
  event_.Double(event::kDoubleValue, value);
  Emit(event::kCounter, track, time_ns);
}

void PerfettoStream::Emit(int type, TrackId track, int64_t time_ns) {
  event_.Varint(event::kType, type).Varint(event::kTrackUuid, track);
  packet_.Clear()
      .Varint(packet::kTimestamp, time_ns)
      .Varint(packet::kSequenceFlags, packet::kNeedsState)
      .Nested(packet::kTrackEvent, event_);
  if (!newly_interned_.bytes().empty()) packet_.Nested(packet::kInternedData, newly_interned_);
  event_.Clear();
  newly_interned_.Clear();
  Append(packet_);
}

void PerfettoStream::Append(Message& packet) {
  output_.Nested(kTracePacket, packet.Varint(packet::kSequenceId, sequence_));
  if (output_.bytes().size() >= kBufferBytes) Flush().IgnoreError();
}

const absl::Status& PerfettoStream::Flush() {
  if (status_.ok()) status_ = sink_(output_.bytes());
  output_.Clear();
  return status_;
}

}  // namespace gpuscope::exporter
