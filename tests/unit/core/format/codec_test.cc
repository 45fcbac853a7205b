// Tests that trace files read back as written, and what becomes of damaged or oversized ones.
#include <gmock/gmock.h>

#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/format/copier.h"
#include "core/format/encoder.h"
#include "core/format/file_reader.h"
#include "core/model/names.h"
#include "support/frames.h"
#include "support/random_chunk.h"
#include "tools/import/native/load.h"

namespace gpuscope::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

// Every field of every row, with each reference replaced by what it refers to.
std::vector<std::string> DescribeRows(const format::Records& r) {
  std::vector<std::string> lines;
  const auto line = [&](const auto&... fields) {
    lines.push_back(absl::StrJoin(std::tie(fields...), "|"));
  };
  const format::StringTable& text = r.strings;
  const auto stack = [&](uint32_t id) {
    for (; id != 0; id = r.stacks[id].caller) {
      const format::Stack& s = r.stacks[id];
      line(s.offset, text[s.module], text[s.build_id], text[s.function], text[s.file], s.line);
    }
  };
  for (const auto& x : r.scopes) {
    const format::Site& site = r.sites[x.site];
    line(x.start_ns, x.duration_ns, x.thread, x.end_thread, +x.kind, +x.state, text[site.name],
         text[site.domain], text[site.file], site.line, site.role);
    for (uint32_t i = 0; i < x.argument_count; ++i) {
      const format::Argument& a = r.arguments[x.first_argument + i];
      line(text[a.key], +a.type,
           a.type == pb::ARGUMENT_TEXT ? std::string(text[static_cast<uint32_t>(a.value)])
                                       : absl::StrCat(a.value));
    }
  }
  for (const auto* table : {&r.operations, &r.unfinished}) {
    for (const auto& x : *table) {
      const format::Shape& s = r.shapes[x.shape];
      line(x.start_ns, x.duration_ns, x.correlation, x.graph, x.graph_node, s.bytes, s.device,
           s.context, s.stream, model::PathName(r, s.capture_path), text[s.name],
           absl::StrJoin(s.grid, ","), absl::StrJoin(s.block, ","), s.registers_per_thread,
           s.static_shared_bytes, s.dynamic_shared_bytes, s.source_device, s.destination_device,
           s.batched_copies, +s.kind, +s.direction, +s.source_kind, +s.destination_kind,
           text[s.collective], text[s.communicator]);
      for (uint32_t id = s.capture_arguments; id != 0; id = r.captured_arguments[id].previous) {
        const format::CapturedArgument& a = r.captured_arguments[id];
        line(text[a.key], a.type, a.depth, a.around_capture,
             a.type == pb::ARGUMENT_TEXT ? std::string(text[static_cast<uint32_t>(a.value)])
                                         : absl::StrCat(a.value));
      }
    }
  }
  for (const auto& x : r.counters) line(x.time_ns, x.value_bits, text[x.name]);
  for (const auto* table : {&r.calls, &r.open_calls}) {
    for (const auto& x : *table)
      line(x.start_ns, x.duration_ns, x.correlation, x.thread, text[x.name], x.result, +x.domain);
  }
  for (const auto& x : r.syncs)
    line(x.start_ns, x.duration_ns, x.correlation, x.context, x.stream, x.event, +x.kind);
  for (const auto& x : r.memory) {
    line(x.time_ns, x.correlation, x.address, x.bytes, x.handle, x.pool_bytes, x.device,
         text[x.allocator], +x.action, +x.kind, x.thread);
    stack(x.stack);
  }
  for (const auto* table : {&r.call_stacks, &r.launch_stacks}) {
    line(table->size());
    for (const auto& x : *table) {
      line(x.time_ns, x.correlation);
      stack(x.stack);
    }
  }
  for (const auto& x : r.stack_samples) {
    line(x.time_ns, x.thread, +x.waits_for_gil);
    stack(x.stack);
  }
  for (const auto& x : r.poll_runs) {
    line(x.start_ns, x.duration_ns, x.count, x.thread, text[x.name]);
    stack(x.stack);
  }
  for (const auto& x : r.off_cpu) line(x.start_ns, x.duration_ns, x.off_ns, x.thread);
  for (const auto& x : r.graph_edges) line(x.node, x.predecessor);
  for (const auto& x : r.memory_samples) line(x.time_ns, x.used_bytes, x.device, +x.device_wide);
  for (const auto& x : r.overheads) line(x.start_ns, x.duration_ns, text[x.name], x.thread);
  for (const auto& x : r.losses) line(x.start_ns, x.duration_ns, x.count, text[x.reason]);
  for (const auto& x : r.threads) line(x.thread, text[x.name]);
  for (const auto& x : r.streams) line(x.context, x.stream, x.priority, +x.non_blocking);
  return lines;
}

TEST(Codec, EncodingThenDecodingOrCopyingChangesNothing) {
  format::Encoder encoder;
  for (uint32_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    const format::Chunk chunk = RandomChunk(seed, static_cast<int>(seed % 20));
    format::Chunk decoded;
    ASSERT_TRUE(format::ReadChunks(encoder.Encode(chunk, 0).value(), [&](auto&& read) {
                  decoded = std::forward<decltype(read)>(read);
                }).ok());
    ASSERT_EQ(DescribeRows(decoded.records), DescribeRows(chunk.records));
    ASSERT_EQ(DescribeRows(decoded.open_scopes), DescribeRows(chunk.open_scopes));
    ASSERT_EQ(decoded.state.SerializeAsString(), chunk.state.SerializeAsString());
    format::Records copy;
    copy.strings.Intern("shifts every number");
    format::CopyAll(chunk.records, copy);
    ASSERT_EQ(DescribeRows(copy), DescribeRows(chunk.records));
  }
}

// A file of five chunks, each with kRows rows in each table.
class Damage : public ::testing::Test {
 protected:
  static constexpr size_t kRows = 2;

  size_t ChunksEndingBy(size_t offset) const {
    pb::TraceFile frames;
    frames.ParseFromString(file_);
    // A chunk is whole without the index that follows it.
    for (; frames.frames_size() > 0; frames.mutable_frames()->RemoveLast()) {
      const std::string& last = frames.frames().rbegin()->zstd_chunk();
      if (file_.find(last) + last.size() <= offset) break;
    }
    return frames.frames_size();
  }

  const std::string file_ = RandomTraceFile(1, 5, kRows);
};

TEST_F(Damage, AFileCutAnywhereGivesItsWholeChunksAndSaysSo) {
  EXPECT_THAT(import::ParseTrace(file_)->losses, IsEmpty());
  for (size_t size = 0; size < file_.size(); ++size) {
    const absl::StatusOr<model::Trace> trace = import::ParseTrace(file_.substr(0, size));
    const size_t whole = ChunksEndingBy(size);
    ASSERT_EQ(trace.ok(), whole > 0) << size;
    if (whole == 0) continue;
    ASSERT_EQ(trace->records.counters.size(), whole * kRows) << size;
    ASSERT_THAT(trace->losses, ElementsAre(Pair("cut_short", 1))) << size;
  }
}

TEST_F(Damage, AnyFlippedByteCostsAtMostItsChunkAndGivesAWarning) {
  const std::vector<std::string> intact = DescribeRows(import::ParseTrace(file_)->records);
  for (size_t offset = 0; offset < file_.size(); ++offset) {
    std::string damaged = file_;
    damaged[offset] = static_cast<char>(damaged[offset] ^ (1 << offset % 8));
    const absl::StatusOr<model::Trace> trace = import::ParseTrace(damaged);
    ASSERT_TRUE(trace.ok()) << offset << ": " << trace.status();
    if (trace->losses.empty()) {
      ASSERT_EQ(DescribeRows(trace->records), intact) << offset;
    } else {
      ASSERT_EQ(trace->records.counters.size(), 4 * kRows) << offset;
    }
  }
}

std::string ErrorOf(const std::string& file) {
  return std::string(import::ParseTrace(file).status().message());
}

TEST(Limits, WhatTheWriterMakesIsNeverTakenForABomb) {
  format::Chunk chunk;
  chunk.open_scopes.strings.Intern(std::string(size_t{8} << 20, 'x'));
  format::Encoder encoder;
  std::string file;
  for (uint64_t sequence = 0; sequence < 40; ++sequence)
    file += encoder.Encode(chunk, sequence).value();
  EXPECT_EQ(import::ParseTrace(file).status(), absl::OkStatus());
}

TEST(Limits, ACompressionBombIsRefused) {
  EXPECT_THAT(ErrorOf(FrameAround(std::string(format::kMaxChunkBytes + 1, '\0'))),
              HasSubstr("over 32 MiB"));
  pb::Chunk chunk;
  chunk.mutable_records()->add_strings(std::string(30 << 20, 'x'));
  std::string valid_chunks;
  std::string invalid_chunks;
  for (uint64_t sequence = 0; sequence < 12; ++sequence) {
    chunk.set_sequence(sequence);
    valid_chunks += FrameAround(chunk.SerializeAsString(), sequence);
    invalid_chunks += FrameAround(chunk.SerializeAsString(), sequence + 1);
  }
  EXPECT_THAT(ErrorOf(valid_chunks), HasSubstr("times its size"));
  EXPECT_THAT(ErrorOf(invalid_chunks), HasSubstr("times its size"));
}

TEST(Limits, AFalseRowCountClaimsNoMemory) {
  pb::Chunk chunk;
  chunk.mutable_records()->mutable_calls()->set_rows(uint64_t{1} << 40);
  EXPECT_THAT(ErrorOf(FrameAround(chunk.SerializeAsString())), HasSubstr("contradicts itself"));
}

TEST(Limits, EndlessNestingIsRefused) {
  format::Chunk chunk;
  format::Records& records = chunk.records;
  format::Shape shape;
  for (int i = 0; i < 5000; ++i)
    shape.capture_path = records.paths.Intern({shape.capture_path, records.strings.Intern("x")});
  records.operations.emplace_back().shape = records.shapes.Intern(shape);
  EXPECT_THAT(ErrorOf(format::Encoder().Encode(chunk, 0).value()), HasSubstr("4096 levels"));
}

TEST(Limits, ALaterFormatAndJoinedFilesAreNamedAsSuch) {
  pb::Chunk chunk;
  chunk.set_format_version(format::kFormatVersion + 1);
  EXPECT_THAT(ErrorOf(FrameAround(chunk.SerializeAsString())), HasSubstr("use a newer one"));
  EXPECT_THAT(ErrorOf(RandomTraceFile(1, 2, 1) + RandomTraceFile(5, 2, 1)),
              HasSubstr("several traces"));
}

}  // namespace
}  // namespace gpuscope::testing
