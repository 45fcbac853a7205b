// Reading part of a file and then cutting it must give the same trace as reading it all and
// cutting.
#include <gmock/gmock.h>

#include <map>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/chrome/writer.h"
#include "core/format/copier.h"
#include "core/format/encoder.h"
#include "support/sandbox.h"
#include "tools/analysis/summary.h"
#include "tools/cli/inputs/inputs.h"
#include "tools/import/cut.h"
#include "tools/import/native/load.h"
#include "tools/report/json/report.h"

namespace gpuscope::testing {
namespace {

using format::Records;

constexpr int64_t kRunStartNs = 1'000'000;
constexpr int64_t kChunkNs = 1'000;
constexpr int kChunks = 60;
constexpr int64_t kEndNs = kRunStartNs + kChunks * kChunkNs;

// A random trace of two threads that launch, wait and allocate. One event in `rarity` is very long,
// or is delivered very late.
class RandomRun {
 public:
  RandomRun(uint32_t seed, uint32_t rarity) : random_(seed), rarity_(rarity) {
    for (const uint32_t thread : {7, 8}) {
      rows_.threads.push_back({thread, rows_.strings.Intern(absl::StrCat("thread ", thread))});
    }
    for (int64_t now_ns = kRunStartNs; now_ns < kEndNs; now_ns += 1 + RandomBelow(60))
      AddRandomEvent(now_ns);
  }

  void NameAScope(absl::string_view name, size_t row) {
    rows_.scopes.at(row).site = rows_.sites.Intern({rows_.strings.Intern(name)});
  }

  // Encodes the run. A scope goes into the chunk in which it ends; CUPTI's records may go into a
  // later chunk.
  std::string File(const std::string& host = "host") {
    std::vector<format::Chunk> chunks(kChunks);
    std::vector<format::Copier> copiers;
    copiers.reserve(chunks.size());
    for (format::Chunk& chunk : chunks) copiers.emplace_back(rows_, chunk.records);
    const auto distribute = [&](auto table, bool can_be_late, auto time_of) {
      for (auto row : rows_.*table) {
        const int64_t late = can_be_late ? (IsRare() ? RandomBelow(20) : RandomBelow(2)) : 0;
        const auto at =
            std::min<size_t>((time_of(row) - kRunStartNs) / kChunkNs + late, kChunks - 1);
        format::VisitReferences(row, copiers[at]);
        (chunks[at].records.*table).push_back(row);
      }
    };
    const auto end_of = [](const auto& row) { return row.end_ns(); };
    const auto time_of = [](const auto& row) { return row.time_ns; };
    distribute(&Records::scopes, false, end_of);
    distribute(&Records::calls, true, end_of);
    distribute(&Records::operations, true, end_of);
    distribute(&Records::syncs, true, end_of);
    distribute(&Records::memory, true, time_of);
    distribute(&Records::counters, false, time_of);
    distribute(&Records::call_stacks, false, time_of);
    distribute(&Records::launch_stacks, false, time_of);
    distribute(&Records::poll_runs, false, end_of);
    distribute(&Records::off_cpu, false, end_of);
    Records& open = chunks.back().open_scopes;
    for (const auto& [thread, state] : threads_) {
      for (format::Scope scope : state.open) {
        scope.state = pb::SCOPE_OPEN;
        scope.duration_ns = kEndNs - scope.start_ns;
        format::Copier(rows_, open).Site(open.scopes.emplace_back(scope).site);
      }
    }
    std::string file;
    for (int i = 0; i < kChunks; ++i) {
      copiers[i].CopyTable(&Records::threads, [](const auto&) { return true; });
      Describe(chunks[i].state, i, host);
      file += format::Encoder().Encode(chunks[i], i).value();
    }
    return file;
  }

 private:
  struct ThreadState {
    int64_t busy_until_ns = 0;
    std::vector<format::Scope> open;
  };

  int64_t RandomBelow(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  uint32_t Pick(uint32_t limit) { return static_cast<uint32_t>(random_() % limit); }
  bool IsRare() { return RandomBelow(rarity_) == 0; }
  int64_t Length() { return 1 + RandomBelow(IsRare() ? 20 * kChunkNs : 40); }
  uint32_t Name(absl::string_view stem) {
    return rows_.strings.Intern(absl::StrCat(stem, RandomBelow(9)));
  }

  static void Describe(pb::State& state, int chunk, const std::string& host) {
    state.mutable_process()->set_host(host);
    state.mutable_process()->set_pid(7);
    state.set_start_ns(kRunStartNs);
    state.set_until_ns(kRunStartNs + (chunk + 1) * kChunkNs);
    state.set_finished(chunk == kChunks - 1);
    for (uint32_t device = 0; device < 3; ++device) {
      pb::Context& context = *state.add_contexts();
      context.set_id(device + 1);
      context.set_device(device);
    }
  }

  void AddRandomEvent(int64_t now_ns) {
    const uint32_t thread = 7 + Pick(2);
    ThreadState& state = threads_[thread];
    if (now_ns < state.busy_until_ns) return;
    const int64_t what = RandomBelow(12);
    if (what < 2 && state.open.size() < 6) {
      state.open.push_back({{now_ns, 0}, thread, 0, rows_.sites.Intern({Name("scope")})});
    } else if (what < 4 && !state.open.empty()) {
      format::Scope& scope = rows_.scopes.emplace_back(state.open.back());
      scope.duration_ns = now_ns - scope.start_ns;
      state.open.pop_back();
    } else if (what == 4) {
      format::Scope range{{now_ns, Length()}, thread, 0, rows_.sites.Intern({Name("range")})};
      range.kind = pb::SCOPE_RANGE;
      if (range.end_ns() < kEndNs) rows_.scopes.push_back(range);
      rows_.counters.push_back({now_ns, 0, Name("counter")});
    } else {
      format::Call call{{now_ns, IsRare() ? RandomBelow(4 * kChunkNs) : 9}, ++correlation_, thread};
      state.busy_until_ns = call.end_ns();
      what < 10 ? Launch(call) : IsRare() ? Allocate(call) : Synchronize(call);
      rows_.calls.push_back(call);
    }
  }

  void Launch(format::Call& call) {
    call.name = rows_.strings.Intern("cudaLaunchKernel");
    if (RandomBelow(3) == 0) {
      rows_.calls.push_back({{call.start_ns, 1},
                             ++correlation_,
                             call.thread,
                             rows_.strings.Intern("cuLaunchKernel"),
                             0,
                             pb::CALL_DRIVER});
    }
    format::Shape shape;
    shape.device = IsRare() && RandomBelow(4) == 0 ? 1 : 0;
    shape.context = shape.device + 1;
    shape.stream = Pick(3);
    shape.name = Name("kernel");
    if (IsRare()) shape.capture_path = rows_.paths.Intern({0, Name("captured")});
    rows_.operations.push_back(
        {{call.end_ns() + Length(), Length()}, correlation_, 0, rows_.shapes.Intern(shape)});
  }

  void Allocate(format::Call& call) {
    format::MemoryEvent event{call.end_ns(), call.correlation, 256 * uint64_t{1 + Pick(3)}};
    event.bytes = 1 + RandomBelow(200);
    event.kind = pb::MEMORY_DEVICE;
    event.action = RandomBelow(3) == 0 ? pb::MEMORY_FREE : pb::MEMORY_ALLOCATE;
    call.name = rows_.strings.Intern(event.action == pb::MEMORY_FREE ? "cudaFree" : "cudaMalloc");
    rows_.memory.push_back(event);
  }

  void Synchronize(format::Call& call) {
    const bool records = RandomBelow(2) == 0;
    call.name = rows_.strings.Intern(records ? "cudaEventRecord" : "cudaEventSynchronize");
    rows_.syncs.push_back({{call.start_ns, 1},
                           call.correlation,
                           1,
                           Pick(3),
                           IsRare() ? 9 : Pick(4),
                           static_cast<uint8_t>(records ? pb::SYNC_EVENT_RECORD : pb::SYNC_EVENT)});
    rows_.call_stacks.push_back({call.start_ns, call.correlation, rows_.stacks.Intern({Pick(5)})});
    // These are in step with the ids, so that they use up no random numbers.
    const uint32_t stack = rows_.stacks.Intern({10 + call.correlation % 7});
    if (call.correlation % 2 == 0) {
      rows_.launch_stacks.push_back({call.start_ns, call.correlation, stack});
    }
    if (call.correlation % 3 == 0) rows_.poll_runs.push_back({call, 2, call.thread, 0, stack});
    if (call.correlation % 5 == 0) rows_.off_cpu.push_back({call, call.duration_ns, call.thread});
  }

  std::mt19937 random_;
  const uint32_t rarity_;
  Records rows_;
  std::map<uint32_t, ThreadState> threads_;
  uint64_t correlation_ = 0;
};

// A trace as text, for comparing: its report, its Chrome trace, and the links between its rows.
std::string TraceAsText(const model::Trace& trace) {
  analysis::SummaryBuilder builder;
  builder.Add("", trace);
  std::string text = report::JsonReport(std::move(builder).Finish());
  EXPECT_TRUE(chrome::WriteChromeTrace({&trace, 1}, [&](absl::string_view bytes) {
                absl::StrAppend(&text, bytes);
                return absl::OkStatus();
              }).ok());
  for (const auto* join : {&trace.scope_parent, &trace.scope_around, &trace.scope_path,
                           &trace.call_scope, &trace.call_stack, &trace.operation_call,
                           &trace.operation_path, &trace.memory_call, &trace.memory_scope}) {
    absl::StrAppend(&text, absl::StrJoin(*join, ","), "\n");
  }
  for (const model::Wait& wait : trace.waits) {
    absl::StrAppend(&text, wait.call, ":", wait.recorded_correlation, "\n");
  }
  for (const auto& [call, stack] : trace.sampled_stacks) {
    EXPECT_EQ(trace.records.stacks[stack].offset,
              10 + trace.records.calls.at(call).correlation % 7);
    absl::StrAppend(&text, call, ":", stack, "\n");
  }
  for (const format::PollRun& run : trace.records.poll_runs) {
    absl::StrAppend(&text, run.start_ns, ":", run.stack, "\n");
  }
  for (const format::OffCpu& row : trace.records.off_cpu) absl::StrAppend(&text, row.start_ns, ",");
  return text;
}

// Returns how many chunks the partial read skipped.
uint64_t ExpectSameCut(const std::string& file, model::Window window) {
  import::PartialRead partial_read{window};
  model::Trace part = import::ParseTrace(file, &partial_read).value();
  model::Trace whole = import::ParseTrace(file).value();
  import::CutTrace(part, window);
  import::CutTrace(whole, window);
  EXPECT_EQ(TraceAsText(part), TraceAsText(whole)) << window.from_ns << " to " << window.to_ns;
  return partial_read.chunks_skipped;
}

model::Window RandomWindow(std::mt19937& random) {
  const int64_t from_ns = kRunStartNs + static_cast<int64_t>(random() % (kChunks * kChunkNs));
  const int64_t to_ns = from_ns + 1 + static_cast<int64_t>(random() % (2 * kChunkNs));
  return {random() % 16 == 0 ? 0 : from_ns, random() % 16 == 0 ? format::kMaxTimeNs : to_ns};
}

template <class Change>
std::string WithFrames(const std::string& file, Change change) {
  pb::TraceFile frames;
  frames.ParseFromString(file);
  for (pb::Frame& frame : *frames.mutable_frames()) change(frame);
  return frames.SerializeAsString();
}

std::string WithoutIndex(const std::string& file) {
  return WithFrames(file, [](pb::Frame& frame) { frame.clear_index(); });
}

TEST(ChunkChoice, GivesTheSameCutWithLateRecordsAndLongScopes) {
  uint64_t skipped = 0;
  for (uint32_t seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const std::string file = RandomRun(seed, 20 << seed % 4).File();
    std::mt19937 random(seed);
    for (int i = 0; i < 6; ++i) skipped += ExpectSameCut(file, RandomWindow(random));
  }
  EXPECT_GT(skipped, 60 * 6 * kChunks / 3);
}

TEST(ChunkChoice, GivesTheSameCutAndLossesOfADamagedFile) {
  uint64_t skipped = 0;
  for (uint32_t seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::string file = WithFrames(RandomRun(seed, 100).File(), [&](pb::Frame& frame) {
      if (random() % 20 == 0) frame.mutable_index()->set_last_ns(kRunStartNs);
      if (random() % 20 == 0) frame.clear_index();
    });
    for (uint32_t i = 0; i < seed % 8; ++i) {
      char& byte = file[random() % file.size()];
      byte = static_cast<char>(byte ^ (1 << i));
    }
    if (seed % 3 == 0) file.resize(file.size() - random() % 2000);
    skipped += ExpectSameCut(file, RandomWindow(random));
  }
  EXPECT_GT(skipped, 60 * kChunks / 3);
}

TEST(ChunkChoice, ReadsAllOfAFileWithNoIndexOrWithNcclsRanges) {
  constexpr model::Window kWindow{kRunStartNs + 30 * kChunkNs, kRunStartNs + 31 * kChunkNs};
  RandomRun run(1, 1'000'000);
  EXPECT_GT(ExpectSameCut(run.File(), kWindow), kChunks * 3 / 4);
  EXPECT_EQ(ExpectSameCut(WithoutIndex(run.File()), kWindow), 0);
  run.NameAScope("ncclGroupStart", 0);
  EXPECT_EQ(ExpectSameCut(run.File(), kWindow), 0);
}

TEST(ChunkChoice, CommandsSeeTheSameRanksWithAndWithoutAnIndex) {
  const auto read = [](const Sandbox& sandbox, const std::string& from, const std::string& to) {
    const cli::InputOptions options{{sandbox.folder()}, from, to};
    std::string text;
    const absl::Status plain =
        cli::ForEachTrace(options, [&](const std::string&, model::Trace&& trace) {
          text += TraceAsText(trace);
        }).status();
    const absl::Status aligned =
        cli::ForEachAlignedTrace(options, [&](const cli::Input&, model::Trace&& trace) {
          text += TraceAsText(trace);
          return absl::OkStatus();
        }).status();
    return absl::StrCat(text, plain.message(), aligned.message());
  };
  for (uint32_t seed = 0; seed < 4; ++seed) {
    Sandbox indexed, bare;
    for (uint32_t rank = 0; rank < 3; ++rank) {
      const std::string name = absl::StrCat("rank", rank, ".gpuscope.pb");
      const std::string file = RandomRun(seed * 3 + rank, 50).File(absl::StrCat(seed % 2 * rank));
      WriteFile(indexed.folder() / name, file);
      WriteFile(bare.folder() / name, WithoutIndex(file));
    }
    for (const auto& [from, to] : {std::pair("20us", "22us"), {"", "3us"}, {"61us", ""}}) {
      EXPECT_EQ(read(indexed, from, to), read(bare, from, to)) << seed << " " << from;
    }
    EXPECT_THAT(read(indexed, "1s", ""), ::testing::HasSubstr("past the end"));
    EXPECT_EQ(read(indexed, "1s", ""), read(bare, "1s", ""));
  }
}

}  // namespace
}  // namespace gpuscope::testing
