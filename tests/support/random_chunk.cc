#include "support/random_chunk.h"

#include <random>

#include "core/format/encoder.h"

namespace gpuscope::testing {
namespace {

class Generator {
 public:
  Generator(uint32_t seed, format::Records& records) : random_(seed), records_(records) {}

  void AddRows() {
    format::Records& r = records_;
    AddScope();
    r.counters.push_back({Time(), U64(), String()});
    r.calls.push_back({Span(), U64(), U32(), String(), U32(), Below(2)});
    r.operations.push_back({Span(), r.calls.back().correlation, U64(), Shape(), U32()});
    r.unfinished.push_back({{}, U64(), U64(), Shape(), U32()});
    r.syncs.push_back({Span(), r.calls.back().correlation, U32(), U32(), U32(), Below(17)});
    r.memory.push_back({Time(), U64(), U64(), U64(), U64(), U64(), U32(), String(), Below(5),
                        Below(20), U32(), Stack()});
    r.call_stacks.push_back({Time(), r.calls.back().correlation, Stack()});
    r.launch_stacks.push_back({Time(), r.calls.back().correlation, Stack()});
    r.stack_samples.push_back({Time(), r.calls.back().thread, Stack(), Below(2)});
    r.poll_runs.push_back({Span(), U64(), r.calls.back().thread, String(), Stack()});
    const format::Interval off = Span();
    r.off_cpu.push_back({off, off.duration_ns >> Below(3), U32()});
    r.graph_edges.push_back({r.operations.back().graph_node, U64()});
    r.open_calls.push_back({Span(), U64(), U32(), String(), U32(), Below(2)});
    r.memory_samples.push_back({Time(), U64(), U32(), Below(2)});
    r.overheads.push_back({Span(), String(), U32()});
    r.losses.push_back({Span(), U64(), String()});
    r.threads.push_back({U32(), String()});
    r.streams.push_back({U32(), U32(), static_cast<int32_t>(random_()), Below(2)});
  }

  void AddScope() {
    const auto first = static_cast<uint32_t>(records_.arguments.size());
    const uint16_t count = Below(3);
    for (int i = 0; i < count; ++i) {
      const uint8_t type = Below(4);
      records_.arguments.push_back({type == pb::ARGUMENT_TEXT ? String() : U64(), String(), type});
    }
    const uint32_t site = records_.sites.Intern({String(), String(), String(), U32(), Below(2)});
    records_.scopes.push_back({Span(), U32(), U32(), site, first, count, Below(3), Below(3)});
  }

 private:
  // Half are small, so that ids collide and rows join.
  uint64_t U64() {
    const uint64_t bits = random_();
    return Below(2) == 0 ? bits % 4 : bits >> Below(64);
  }
  uint32_t U32() { return static_cast<uint32_t>(U64()); }
  uint8_t Below(int limit) { return static_cast<uint8_t>(random_() % limit); }
  int64_t Time() { return static_cast<int64_t>(U64() % (format::kMaxTimeNs / 2)); }
  format::Interval Span() { return {Time(), Time()}; }

  uint32_t String() {
    std::string text(Below(4), '\0');
    for (char& byte : text) byte = static_cast<char>(random_());
    return records_.strings.Intern(text);
  }

  uint32_t Shape() {
    const uint32_t path = records_.paths.Intern({U32() % records_.paths.size(), String()});
    return records_.shapes.Intern({U64(),
                                   U32(),
                                   U32(),
                                   U32(),
                                   path,
                                   String(),
                                   {U32(), U32(), U32()},
                                   {U32(), U32(), U32()},
                                   U32(),
                                   U32(),
                                   U32(),
                                   U32(),
                                   U32(),
                                   U32(),
                                   Below(3),
                                   Below(11),
                                   Below(8),
                                   Below(8),
                                   String(),
                                   String(),
                                   CapturedArgument()});
  }

  uint32_t CapturedArgument() {
    const uint8_t type = Below(4);
    return records_.captured_arguments.Intern({type == pb::ARGUMENT_TEXT ? String() : U64(),
                                               U32() % records_.captured_arguments.size(), String(),
                                               U32(), type, Below(2)});
  }

  uint32_t Stack() {
    return records_.stacks.Intern(
        {U64(), U32() % records_.stacks.size(), String(), String(), String(), String(), U32()});
  }

  std::mt19937_64 random_;
  format::Records& records_;
};

}  // namespace

format::Chunk RandomChunk(uint32_t seed, int rows) {
  format::Chunk chunk;
  Generator records(seed, chunk.records);
  for (int i = 0; i < rows; ++i) records.AddRows();
  Generator(~seed, chunk.open_scopes).AddScope();
  chunk.state.set_capture(seed);
  chunk.state.set_until_ns(format::kMaxTimeNs / 4);
  chunk.state.mutable_process()->set_program("random");
  chunk.state.add_devices()->set_uuid("0123456789abcdef");
  chunk.state.add_contexts()->set_id(1);
  return chunk;
}

std::string RandomTraceFile(uint32_t seed, uint32_t chunks, int rows) {
  format::Encoder encoder;
  std::string file;
  for (uint32_t i = 0; i < chunks; ++i) {
    format::Chunk chunk = RandomChunk(seed + i, rows);
    chunk.state.set_finished(i + 1 == chunks);
    file += encoder.Encode(chunk, i).value();
  }
  return file;
}

}  // namespace gpuscope::testing
