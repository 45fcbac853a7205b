#include "tools/export/perfetto/stream.h"

#include "tools/export/labels.h"

namespace gpuscope::exporter {
namespace {

constexpr size_t kBufferBytes = 256 << 10;

}  // namespace

void PerfettoStream::StartSequence() {
  ++sequence_;
  for (InternTable* table : {&categories_, &names_, &keys_, &texts_}) table->ids.clear();
  packet_.set_sequence_flags(pftrace::TracePacket::SEQ_INCREMENTAL_STATE_CLEARED);
  WritePacket();
}

void PerfettoStream::AddMetadata(absl::string_view key, absl::string_view value) {
  pftrace::ChromeMetadata& entry = *metadata_.add_metadata();
  entry.set_name(PortableText(key));
  entry.set_string_value(PortableText(value));
}

// All metadata goes into one bundle, since Perfetto puts a number into every key of a second.
const absl::Status& PerfettoStream::Finish() {
  packet_.mutable_chrome_events()->Swap(&metadata_);
  WritePacket();
  return Flush();
}

PerfettoStream::TrackId PerfettoStream::AddProcess(uint32_t pid, absl::string_view name) {
  pftrace::ProcessDescriptor& process = *track().mutable_process();
  process.set_pid(static_cast<int32_t>(pid));
  process.set_process_name(PortableText(name));
  return WriteTrack();
}

PerfettoStream::TrackId PerfettoStream::AddThread(uint32_t pid, uint32_t tid,
                                                  absl::string_view name) {
  pftrace::ThreadDescriptor& thread = *track().mutable_thread();
  thread.set_pid(static_cast<int32_t>(pid));
  thread.set_tid(static_cast<int32_t>(tid));
  thread.set_thread_name(PortableText(name));
  return WriteTrack();
}

PerfettoStream::TrackId PerfettoStream::AddTrack(TrackId parent, absl::string_view name) {
  track().set_parent_uuid(parent);
  track().set_name(PortableText(name));
  return WriteTrack();
}

PerfettoStream::TrackId PerfettoStream::AddCounterTrack(TrackId parent, absl::string_view name,
                                                        bool in_bytes) {
  pftrace::CounterDescriptor& counter = *track().mutable_counter();
  if (in_bytes) counter.set_unit(pftrace::CounterDescriptor::UNIT_SIZE_BYTES);
  return AddTrack(parent, name);
}

uint64_t PerfettoStream::Intern(InternTable& table, absl::string_view text) {
  const auto [found, added] = table.ids.try_emplace(text, table.ids.size() + 1);
  if (added) {
    pftrace::InternedString& entry = *(packet_.mutable_interned_data()->*table.add_entry)();
    entry.set_iid(found->second);
    entry.set_str(PortableText(text));
  }
  return found->second;
}

pftrace::DebugAnnotation& PerfettoStream::AddArgument(absl::string_view key) {
  pftrace::DebugAnnotation& argument = *event().add_debug_annotations();
  // Perfetto rejects an annotation with no name.
  argument.set_name_iid(Intern(keys_, key.empty() ? format::kNamelessScope : key));
  return argument;
}

void PerfettoStream::IntArgument(absl::string_view key, int64_t value) {
  AddArgument(key).set_int_value(value);
}

void PerfettoStream::DoubleArgument(absl::string_view key, double value) {
  AddArgument(key).set_double_value(value);
}

void PerfettoStream::TextArgument(absl::string_view key, absl::string_view value) {
  AddArgument(key).set_string_value_iid(Intern(texts_, value));
}

void PerfettoStream::FlowFrom(uint64_t id) { event().add_flow_ids(id); }
void PerfettoStream::FlowTo(uint64_t id) { event().add_terminating_flow_ids(id); }

void PerfettoStream::NameEvent(absl::string_view category, absl::string_view name) {
  event().add_category_iids(Intern(categories_, category));
  event().set_name_iid(Intern(names_, name.empty() ? format::kNamelessScope : name));
}

void PerfettoStream::Begin(TrackId track, int64_t time_ns, absl::string_view category,
                           absl::string_view name) {
  NameEvent(category, name);
  WriteEvent(pftrace::TrackEvent::TYPE_SLICE_BEGIN, track, time_ns);
}

void PerfettoStream::Instant(TrackId track, int64_t time_ns, absl::string_view category,
                             absl::string_view name) {
  NameEvent(category, name);
  WriteEvent(pftrace::TrackEvent::TYPE_INSTANT, track, time_ns);
}

void PerfettoStream::End(TrackId track, int64_t time_ns) {
  WriteEvent(pftrace::TrackEvent::TYPE_SLICE_END, track, time_ns);
}

void PerfettoStream::CounterValue(TrackId track, int64_t time_ns, double value) {
  event().set_double_counter_value(value);
  WriteEvent(pftrace::TrackEvent::TYPE_COUNTER, track, time_ns);
}

PerfettoStream::TrackId PerfettoStream::WriteTrack() {
  track().set_uuid(++last_track_);
  WritePacket();
  return last_track_;
}

void PerfettoStream::WriteEvent(pftrace::TrackEvent::Type type, TrackId track, int64_t time_ns) {
  event().set_type(type);
  event().set_track_uuid(track);
  packet_.set_timestamp(time_ns);
  packet_.set_sequence_flags(pftrace::TracePacket::SEQ_NEEDS_INCREMENTAL_STATE);
  WritePacket();
}

void PerfettoStream::WritePacket() {
  packet_.set_trusted_packet_sequence_id(sequence_);
  envelope_.AppendToString(&buffer_);
  packet_.Clear();
  if (buffer_.size() >= kBufferBytes) Flush().IgnoreError();
}

const absl::Status& PerfettoStream::Flush() {
  if (status_.ok()) status_ = sink_(buffer_);
  buffer_.clear();
  return status_;
}

}  // namespace gpuscope::exporter
