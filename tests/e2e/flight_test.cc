#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/clock.h"
#include "support/sandbox.h"
#include "support/views.h"
#include "support/waiting.h"
#include "tools/import/native/load.h"

namespace gpuscope::testing {
namespace {

using base::kSecondNs;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::Not;
using ::testing::Pair;
using ::testing::SizeIs;

class Flight : public ::testing::Test {
 protected:
  static Command Scenario(const Command& words) {
    Command command = {Built("tests/flight_scenarios")};
    command.insert(command.end(), words.begin(), words.end());
    return command;
  }
  static Environment InFlight(Environment settings) {
    settings.emplace("GPUSCOPE", "flight");
    return OnSimulator(settings);
  }

  std::vector<model::Trace> Run(const Command& words, const Environment& settings = {}) {
    run_ = sandbox_.Trace(Scenario(words), InFlight(settings));
    return sandbox_.LoadTraces();
  }

  // Those that the snapshots count, and those that the last line on stderr does.
  uint64_t Suppressed(const std::vector<model::Trace>& snapshots) const {
    const size_t at = run_.err.find("suppressed ");
    uint64_t count = at == std::string::npos ? 0 : std::stoull(run_.err.substr(at + 11));
    for (const model::Trace& trace : snapshots) count += trace.state.snapshot().suppressed();
    return count;
  }

  uint64_t WrittenBytes() const {
    uint64_t bytes = 0;
    for (const std::string& file : sandbox_.Files("")) bytes += std::filesystem::file_size(file);
    return bytes;
  }

  Sandbox sandbox_;
  Outcome run_;
};

TEST_F(Flight, NothingIsWrittenWithoutATriggerAndAMisspeltRuleIsNamed) {
  Run({"no_trigger"}, {{"GPUSCOPE_TRIGGER", "decode>1m, decoed>1ns, hang>1m, signal=USR2"},
                       {"GPUSCOPE_SIM_CUPTI", "13.5"}});
  EXPECT_THAT(sandbox_.Files(""), IsEmpty());
  EXPECT_THAT(Lines(run_.err), ElementsAre(HasSubstr("\"decoed>1ns\"")));
}

TEST_F(Flight, InAnotherModeTheCallDoesNothing) {
  const auto traces = Run({"storm", "1"}, {{"GPUSCOPE", "1"}});
  ASSERT_THAT(traces, SizeIs(1));
  EXPECT_FALSE(traces[0].state.has_snapshot());
}

TEST_F(Flight, ASnapshotReadsAloneLongAfterItsStateLeftTheRing) {
  const auto traces = Run({"old_state"}, {{"GPUSCOPE_WINDOW", "3s"}});
  ASSERT_THAT(traces, SizeIs(1));
  const model::Trace& trace = traces[0];
  const pb::Snapshot& snapshot = trace.state.snapshot();
  EXPECT_EQ(snapshot.trigger(), pb::Snapshot::CALL);
  EXPECT_EQ(snapshot.reason(), "slow \"request\"\n");
  EXPECT_EQ(snapshot.window_ns(), 3 * kSecondNs);
  EXPECT_EQ(snapshot.time_ns() - trace.state.start_ns(), 3 * kSecondNs);
  EXPECT_THAT(trace.losses, IsEmpty());
  EXPECT_EQ(trace.state.devices_size(), 1);
  EXPECT_EQ(ScopeCounts(trace), (Counts{{"main", 1}, {"main/replay", 1}}));
  EXPECT_EQ(OperationCounts(trace), (Counts{{"main/replay/attention: spin", 1}}));
  std::vector<int64_t> changes;
  for (const model::MemoryChange& change : trace.memory.changes) {
    changes.push_back(change.bytes);
    EXPECT_EQ(change.time_ns <= trace.state.start_ns(), !change.frees);
  }
  EXPECT_THAT(changes, ElementsAre(4096, 1024, 100, 2 << 20, -1024, -(2 << 20)));
  EXPECT_EQ(trace.memory.unmatched_frees, 0U);
  EXPECT_THAT(trace.records.call_stacks,
              Contains(::testing::Field(&format::CallStack::correlation,
                                        trace.records.memory[0].correlation)));
  EXPECT_THAT(sandbox_.Files(".json"), SizeIs(1));
}

TEST_F(Flight, AScopeOverBothItsLimitsFiresOnceEvenAsTheProgramEnds) {
  const auto traces = Run({"one_slow_step", "150"}, {{"GPUSCOPE_TRIGGER", "step > 1s, step>100x"},
                                                     {"GPUSCOPE_COOLDOWN", "0"},
                                                     {"GPUSCOPE_WINDOW", "100ms"}});
  ASSERT_THAT(traces, SizeIs(1));
  const pb::Snapshot& snapshot = traces[0].state.snapshot();
  EXPECT_EQ(snapshot.trigger(), pb::Snapshot::BUDGET);
  EXPECT_EQ(snapshot.reason(), "step > 1s");
  EXPECT_EQ(snapshot.scope(), "step");
  EXPECT_EQ(snapshot.limit_ns(), kSecondNs);
  EXPECT_GT(snapshot.scope_duration_ns(), kSecondNs);
  EXPECT_EQ(snapshot.scope_start_ns() + snapshot.scope_duration_ns(), snapshot.time_ns());
  EXPECT_EQ(OperationCounts(traces[0]), (Counts{{"step/decode: spin", 1}}));
  EXPECT_THAT(traces[0].losses, IsEmpty());
}

TEST_F(Flight, AScopeFarOverItsMedianFires) {
  const auto traces = Run({"one_slow_step", "150"}, {{"GPUSCOPE_TRIGGER", "step>100x"}});
  ASSERT_THAT(traces, SizeIs(1));
  const pb::Snapshot& snapshot = traces[0].state.snapshot();
  EXPECT_EQ(snapshot.trigger(), pb::Snapshot::OUTLIER);
  EXPECT_GE(snapshot.limit_ns(), kSecondNs * 9 / 10);
  EXPECT_GT(snapshot.scope_duration_ns(), snapshot.limit_ns());
}

TEST_F(Flight, TheSignalFiresAndEachHandlerThatTheHostInstallsLaterStillRuns) {
  const auto traces =
      Run({"signal_handlers"}, {{"GPUSCOPE_TRIGGER", "signal=USR2"}, {"GPUSCOPE_COOLDOWN", "0"}});
  // A handler that passes the signal on can let it be seen twice.
  ASSERT_GE(traces.size(), 4U);
  for (const model::Trace& trace : traces) {
    EXPECT_EQ(trace.state.snapshot().trigger(), pb::Snapshot::SIGNAL);
  }
}

TEST_F(Flight, RecordPassesOnARealTimeSignal) {
  Command command = Scenario({"runs_until_killed"});
  command.insert(command.begin(), {Built("bin/gpuscope"), "record", "--"});
  const pid_t child = sandbox_.Start(command, InFlight({{"GPUSCOPE_TRIGGER", "signal=RTMIN+3"}}));
  EXPECT_TRUE(Eventually([&] { return !sandbox_.Files("ready").empty(); }));
  kill(child, SIGRTMIN + 3);
  EXPECT_TRUE(AwaitSnapshot(sandbox_));
  kill(child, SIGTERM);
  EXPECT_EQ(sandbox_.Wait(child).exit_status, 128 + SIGTERM);
  EXPECT_THAT(OperationCounts(sandbox_.LoadOnlyTrace()), Contains(Key("decode: spin")));
}

// What the forced flush does, and what the host does after the launch.
class FlightHang : public Flight,
                   public ::testing::WithParamInterface<std::tuple<std::string, std::string>> {};

TEST_P(FlightHang, AKernelThatNeverEndsIsSavedWhileTheProcessIsStillHung) {
  const auto& [flush, host] = GetParam();
  const pid_t child = sandbox_.Start(
      Scenario({"endless_kernel", host}),
      InFlight({{"GPUSCOPE_TRIGGER", "hang>3s"}, {"GPUSCOPE_SIM_FORCED_FLUSH", flush}}));
  EXPECT_TRUE(AwaitSnapshot(sandbox_));
  kill(child, SIGKILL);
  EXPECT_EQ(sandbox_.Wait(child).signal, SIGKILL);

  const model::Trace trace = sandbox_.LoadOnlyTrace();
  const format::Records& records = trace.records;
  const pb::Snapshot& snapshot = trace.state.snapshot();
  EXPECT_EQ(snapshot.trigger(), pb::Snapshot::HANG);
  EXPECT_EQ(OperationCounts(trace), (Counts{{"decode: spin", 1}}));
  if (flush == "blocks") {
    EXPECT_EQ(snapshot.forced_flush(), pb::Snapshot::BLOCKED);
    EXPECT_THAT(records.unfinished, IsEmpty());
    EXPECT_THAT(trace.losses, ElementsAre(Pair("cupti_buffer_withheld", 1)));
  } else {
    EXPECT_EQ(snapshot.forced_flush(), pb::Snapshot::RETURNED);
    ASSERT_THAT(records.unfinished, SizeIs(1));
    EXPECT_TRUE(
        absl::StrContains(records.strings[trace.ShapeOf(records.unfinished[0]).name], "spin"));
    EXPECT_THAT(trace.losses, ElementsAre(Pair("unfinished_work", 1)));
  }
  EXPECT_EQ(snapshot.scope(), host == "waits" ? "stuck" : "");
  ASSERT_THAT(records.open_calls, SizeIs(host == "waits" ? 1 : 0));
  for (const format::Call& call : records.open_calls) {
    EXPECT_EQ(records.strings[call.name], "cudaDeviceSynchronize");
    EXPECT_EQ(call.thread, snapshot.thread());
    EXPECT_EQ(call.end_ns(), trace.state.until_ns());
    EXPECT_THAT(records.call_stacks,
                Contains(::testing::Field(&format::CallStack::correlation, call.correlation)));
  }
}

INSTANTIATE_TEST_SUITE_P(ForcedFlush, FlightHang,
                         ::testing::Combine(::testing::Values("started", "blocks"),
                                            ::testing::Values("waits", "goes on")));

TEST_F(Flight, NeitherScopesThatAreOpenByDesignNorACapturedLaunchIsAHang) {
  EXPECT_THAT(Run({"long_healthy_life"}, {{"GPUSCOPE_TRIGGER", "hang>2s"}}), IsEmpty());
}

class FlightLongRequest : public Flight, public ::testing::WithParamInterface<std::string> {};

TEST_P(FlightLongRequest, IsNoHang) {
  EXPECT_THAT(Run({"long_request", GetParam()}, {{"GPUSCOPE_TRIGGER", "hang>2s"}}), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Worker, FlightLongRequest,
                         ::testing::Values("steps", "has no scopes", "queues it all", "idles"));

TEST_F(Flight, AWorkerThatDeadlocksBetweenStepsIsBlamedOnceWhileRequestsKeepComing) {
  const auto traces =
      Run({"worker_deadlocks"},
          {{"GPUSCOPE_TRIGGER", "hang>2s"}, {"GPUSCOPE_WINDOW", "1s"}, {"GPUSCOPE_COOLDOWN", "0"}});
  ASSERT_THAT(traces, SizeIs(1));
  EXPECT_EQ(traces[0].state.snapshot().scope(), "request");
  EXPECT_THAT(OperationCounts(traces[0]), Contains(Key("decode: spin")));
  EXPECT_THAT(ScopeCounts(traces[0]), Not(Contains(Key("first"))));
  EXPECT_THAT(sandbox_.Report()["findings"][0]["message"].get<std::string>(),
              HasSubstr(absl::StrCat("Thread ", std::stoi(run_.out), " ")));
}

TEST_F(Flight, MemoryOutranksTheWindowAndTheSnapshotSaysHowFarItReaches) {
  const auto traces =
      Run({"overflows_the_ring"}, {{"GPUSCOPE_MEMORY", "14MiB"}, {"GPUSCOPE_WINDOW", "1h"}});
  ASSERT_THAT(traces, SizeIs(1));
  const model::Trace& trace = traces[0];
  const Counts counts = ScopeCounts(trace);
  EXPECT_THAT(trace.losses, IsEmpty());
  ASSERT_GT(counts.size(), 20'000U);
  ASSERT_LT(counts.size(), 200'000U);
  EXPECT_EQ(counts.count("last"), 1U);
  for (auto i = static_cast<uint32_t>(200'001 - counts.size()); i < 200'000; ++i) {
    ASSERT_EQ(counts.count(absl::StrCat("name ", i * 2654435761U)), 1U) << i;
  }
  EXPECT_THAT(sandbox_.Files(".json"), IsEmpty());
  EXPECT_THAT(run_.err, HasSubstr("`gpuscope export` makes it"));
}

TEST_F(Flight, TheCooldownStopsAStormAndEveryTriggerIsCounted) {
  const auto traces = Run({"storm", "1000"}, {{"GPUSCOPE_COOLDOWN", "1h"}});
  EXPECT_THAT(traces, SizeIs(1));
  EXPECT_EQ(Suppressed(traces), 999U);
}

TEST_F(Flight, TheQuotaStopsAStormAndLeavesOnlyWholeSnapshots) {
  const auto traces =
      Run({"storm", "200"},
          {{"GPUSCOPE_COOLDOWN", "0"}, {"GPUSCOPE_DISK", "1MiB"}, {"GPUSCOPE_WINDOW", "1h"}});
  EXPECT_GT(traces.size(), 1U);
  EXPECT_LE(WrittenBytes(), 1U << 20);
  EXPECT_EQ(traces.size() + Suppressed(traces), 200U);
  for (const model::Trace& trace : traces) EXPECT_THAT(trace.records.scopes, SizeIs(10'000));
  EXPECT_THAT(run_.err, HasSubstr("GPUSCOPE_DISK has no room"));
}

TEST_F(Flight, RecordingGoesOnWhileTheDiskIsStalled) {
  const auto traces =
      Run({"snapshot_on_stalled_disk"},
          {{"GPUSCOPE_MEMORY", "8MiB"}, {"GPUSCOPE_WINDOW", "1h"}, {"GPUSCOPE_COOLDOWN", "0"}});
  ASSERT_THAT(traces, SizeIs(2));
  EXPECT_EQ(ScopeCounts(traces[1]), (Counts{{"before", 1}, {"during", 100'000}}));
}

TEST_F(Flight, AForkedChildHasARingAndTriggersOfItsOwn) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer's allocator can be forked with its lock held";
  const auto traces = Run({"forks"}, {{"GPUSCOPE_TRIGGER", "signal=USR2"}});
  ASSERT_THAT(traces, SizeIs(2));
  EXPECT_NE(traces[0].state.snapshot().trigger(), traces[1].state.snapshot().trigger());
  for (const model::Trace& trace : traces) {
    const bool is_child = trace.state.snapshot().trigger() == pb::Snapshot::SIGNAL;
    EXPECT_EQ(ScopeCounts(trace), (Counts{{is_child ? "child" : "parent", 1}}));
  }
}

TEST_F(Flight, OurThreadsDoNotKeepAProcessAliveWhoseOwnHaveEnded) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer may have a thread of its own";
  EXPECT_THAT(Run({"main_thread_leaves"}), SizeIs(1));
}

// GPUSCOPE_TEST_SOAK=100000000 makes it the benchmark in docs/internals/performance.md.
TEST_F(Flight, InASoakMemoryIsFlatTheQuotaHoldsAndEverySnapshotOpens) {
  const char* const asked = std::getenv("GPUSCOPE_TEST_SOAK");
  const int memory_mib = asked != nullptr ? 64 : 24;
  const uint64_t disk_mib = asked != nullptr ? 256 : 16;
  run_ = sandbox_.Trace(Scenario({"soak", asked != nullptr ? asked
                                          : kSanitized     ? "400000"
                                                           : "4000000"}),
                        InFlight({{"GPUSCOPE_MEMORY", absl::StrCat(memory_mib, "MiB")},
                                  {"GPUSCOPE_DISK", absl::StrCat(disk_mib, "MiB")},
                                  {"GPUSCOPE_WINDOW", "1h"},
                                  {"GPUSCOPE_COOLDOWN", asked != nullptr ? "10s" : "500ms"},
                                  {"GPUSCOPE_TRIGGER", "layer>1ns,hang>1m"}}));
  const std::vector<std::string> files = sandbox_.Files(".gpuscope.pb");
  EXPECT_GE(files.size(), 2U);
  EXPECT_LE(WrittenBytes(), disk_mib << 20);
  size_t most_records = 0;
  for (const std::string& file : files) {
    const absl::StatusOr<model::Trace> trace = import::LoadTrace(file);
    ASSERT_TRUE(trace.ok()) << trace.status();
    EXPECT_THAT(trace->losses, IsEmpty()) << file;
    most_records = std::max(most_records, trace->records.EventCount());
  }
  std::cout << files.size() << " snapshots of up to " << most_records << " records, "
            << WrittenBytes() << " bytes; growth in KiB by tenths, then its peak:\n"
            << run_.out;
  if (kSanitized) return;  // its own memory would drown the figures
  const std::vector<std::string> growth_kib = Lines(run_.out);
  ASSERT_THAT(growth_kib, SizeIs(11));
  EXPECT_LE(std::stoi(growth_kib[10]), memory_mib << 10);
  EXPECT_LE(std::stoi(growth_kib[9]) - std::stoi(growth_kib[4]), (memory_mib << 10) / 6);
}

// The whole response of the server that the test started.
std::string Ask(uint16_t port, const std::string& request, const std::string& body = "") {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const std::string text = absl::StrCat(
      request, " HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\nContent-Length: ", body.size(),
      "\r\nContent-Type: application/json\r\n\r\n", body);
  std::string response;
  if (connect(fd, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 &&
      send(fd, text.data(), text.size(), MSG_NOSIGNAL) > 0) {
    char part[4096];
    for (ssize_t size = 0; (size = read(fd, part, sizeof part)) > 0;) response.append(part, size);
  }
  close(fd);
  return response;
}

// The server chooses a free one, and logs it. 0 until then.
uint16_t PortInLog(const std::string& path) {
  constexpr absl::string_view kAddress = "listening on http://127.0.0.1:";
  const std::string log = std::filesystem::exists(path) ? ReadFile(path) : "";
  const size_t at = absl::string_view(log).find(kAddress);
  if (at == log.npos || log.find('\n', at) == log.npos) return 0;
  return static_cast<uint16_t>(std::stoi(log.substr(at + kAddress.size())));
}

TEST_F(Flight, LlamaServerSavesASnapshotOnTheSignalAndFailsNoRequest) {
  const std::string llama(absl::NullSafeStringView(std::getenv("GPUSCOPE_TEST_LLAMA")));
  if (llama.empty()) GTEST_SKIP() << "GPUSCOPE_TEST_LLAMA is not set";
  Environment settings = InFlight({{"GPUSCOPE_TRIGGER", "signal=USR2"}, {"GPUSCOPE_WINDOW", "5m"}});
  if (const char* newer = std::getenv("GPUSCOPE_TEST_LIBSTDCXX")) {
    absl::StrAppend(&settings["LD_LIBRARY_PATH"], ":", newer, "/lib");
  }
  const pid_t server =
      sandbox_.Start({Built("bin/gpuscope"), "record", "--", llama + "/bin/llama-server", "-m",
                      llama + "/tiny.gguf", "--host", "127.0.0.1", "--port", "0", "-np", "4", "-t",
                      "1", "-ngl", "99", "--log-file", "server.log"},
                     settings);
  uint16_t port = 0;
  const bool serves = Eventually([&] {
    port = PortInLog(sandbox_.folder() / "server.log");
    return port != 0 && absl::StartsWith(Ask(port, "GET /health"), "HTTP/1.1 200");
  });
  std::atomic<int> answered{0};
  std::atomic<bool> saved{false};
  std::vector<std::thread> clients(serves ? 4 : 0);
  for (std::thread& client : clients) {
    client = std::thread([&] {
      // One more each after the snapshot.
      for (bool last = false; !last; ++answered) {
        last = saved;
        EXPECT_THAT(Ask(port, "POST /completion",
                        R"({"prompt": "hello", "n_predict": 8, "ignore_eos": true,
                            "logit_bias": [[300, 100]]})"),
                    ::testing::AllOf(::testing::StartsWith("HTTP/1.1 200"),
                                     HasSubstr("\"tokens_predicted\":8")));
      }
    });
  }
  if (serves && Eventually([&] { return answered >= 8; })) {
    kill(server, SIGUSR2);
    EXPECT_TRUE(AwaitSnapshot(sandbox_));
  }
  saved = true;
  for (std::thread& client : clients) client.join();
  kill(server, SIGTERM);
  run_ = sandbox_.Wait(server);
  ASSERT_TRUE(serves) << run_.err;
  EXPECT_EQ(run_.exit_status, 0) << run_.err;

  const model::Trace trace = sandbox_.LoadOnlyTrace();
  EXPECT_EQ(trace.state.snapshot().trigger(), pb::Snapshot::SIGNAL);
  EXPECT_GT(trace.records.operations.size(), 16U * 50);
  EXPECT_THAT(trace.losses, Not(Contains(Key("damaged_chunk"))));
  EXPECT_EQ(sandbox_.Gpuscope({"report", sandbox_.Files(".gpuscope.pb")[0]}).exit_status, 0);
}

}  // namespace
}  // namespace gpuscope::testing
