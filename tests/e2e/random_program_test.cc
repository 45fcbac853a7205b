// A random program gives exactly its own log back, whatever CUPTI does where NVIDIA leaves it open.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "core/cuda_api/calls.h"
#include "core/model/names.h"
#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using absl::StrCat;
using nlohmann::json;
using Rows = std::vector<std::string>;

void ExpectSameRows(Rows traced, Rows expected) {
  EXPECT_FALSE(expected.empty());
  absl::c_sort(traced);
  absl::c_sort(expected);
  Rows missing, invented;
  absl::c_set_difference(expected, traced, std::back_inserter(missing));
  absl::c_set_difference(traced, expected, std::back_inserter(invented));
  EXPECT_THAT(missing, ::testing::IsEmpty());
  EXPECT_THAT(invented, ::testing::IsEmpty());
}

Rows PlacedOperations(const model::Trace& trace) {
  Rows rows;
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    const format::Shape& shape = trace.ShapeOf(trace.records.operations[row]);
    const std::string identity = shape.kind == pb::OPERATION_KERNEL
                                     ? std::string(trace.records.strings[shape.name])
                                     : StrCat(shape.bytes);
    rows.push_back(
        StrCat(model::PathName(trace.records, trace.operation_path[row]), ": ", identity));
    EXPECT_EQ(shape.batched_copies, 0U);
  }
  return rows;
}

void ExpectSameCallsAndMemoryAsLog(const model::Trace& trace, const std::vector<json>& log) {
  Rows traced, logged;
  for (const format::Call& call : trace.records.calls) {
    traced.push_back(StrCat(trace.records.strings[call.name], " thread ", call.thread, " id ",
                            static_cast<uint32_t>(call.correlation), " at ", call.start_ns, "-",
                            call.end_ns()));
  }
  for (const format::MemoryEvent& event : trace.records.memory) {
    traced.push_back(StrCat(event.action == pb::MEMORY_ALLOCATE ? "alloc " : "free ", event.bytes,
                            " at ", event.address, " on ", event.device, " at ", event.time_ns));
  }
  for (const json& line : log) {
    const auto number = [&](const char* key) { return line.at(key).get<uint64_t>(); };
    const std::string kind = line.at("kind");
    if (kind == "api" && !cuda_api::ClassifyCall(line.value("name", "")).Has(cuda_api::kNoisy)) {
      logged.push_back(StrCat(line.value("name", ""), " thread ", number("thread"), " id ",
                              number("correlation"), " at ", number("start_ns"), "-",
                              number("end_ns")));
    } else if (kind == "alloc" || kind == "free") {
      logged.push_back(StrCat(kind, " ", number("bytes"), " at ", number("address"), " on ",
                              number("device"), " at ", number("start_ns")));
    }
  }
  ExpectSameRows(traced, logged);
}

void ExpectOwnLogBack(int seed, Environment settings, const std::string& release) {
  SCOPED_TRACE(
      StrCat("seed ", seed, " on ", release, " with ", ::testing::PrintToString(settings)));
  settings.insert({{"GPUSCOPE_SIM_SEED", StrCat(seed)},
                   {"GPUSCOPE_SIM_DEVICES", "2"},
                   {"GPUSCOPE_SIM_MOVE_LIMIT_BYTES", "0"},
                   {"GPUSCOPE_FORMAT", "pb"}});
  Sandbox sandbox;
  const Outcome run = sandbox.Trace(CudaScenario("random_program", {StrCat(seed), "400"}),
                                    OnSimulator(settings, release));
  const model::Trace trace = sandbox.LoadOnlyTrace();
  const std::vector<json> log = sandbox.SimulatorLog();
  ExpectSameWorkAsLog(trace, log);
  ExpectSameCallsAndMemoryAsLog(trace, log);
  ExpectSameRows(PlacedOperations(trace), Lines(run.out));
  EXPECT_EQ(StrCat(trace.state.devices_size()), settings["GPUSCOPE_SIM_DEVICES"]);
}

const std::vector<std::pair<std::string, Rows>>& OpenQuestions() {
  static const std::vector<std::pair<std::string, Rows>> questions = {
      {"DEVICES", {"1", "2", "4"}},
      {"BUFFER_ORDER", {"shuffled", "fifo", "reversed"}},
      {"UNFINISHED_HOLDS", {"queue", "buffer"}},
      {"CALL_SWITCHES", {"counted", "separate"}},
      {"RECORD_ORDER", {"fifo", "shuffled"}},
      {"FLUSH_THREAD", {"worker", "caller"}},
      {"FLUSH_EXTRA", {"none", "overhead", "empty"}},
      {"FORCED_FLUSH", {"zero", "started", "blocks"}},
      {"LATE_FLUSH", {"works", "aborts"}},
      {"NESTED_RECORDS", {"0", "1"}},
      {"INJECTION_CALLS", {"probes", "none"}},
      {"DEVICE_RECORDS", {"start", "dump"}},
      {"CONTEXT_RECORDS", {"1", "0"}},
      {"KERNEL_IDS", {"always", "with_calls"}},
      {"NAMES", {"kept", "spoilt"}},
      {"FIRST_CORRELATION", {"1", "4294966000"}},
      {"SKEW_NS", {"0", "50000"}},
      {"QUEUE_DEPTH", {"1024", "2"}},
  };
  return questions;
}

class RandomProgram : public ::testing::TestWithParam<int> {};

// The first three seeds go through every value of every setting, and the rest mix them.
TEST_P(RandomProgram, GivesExactlyItsOwnLogBack) {
  const Rows releases = {"13.0", "12.1", "12.6", "12.8", "12.9", "13.2", "13.5"};
  const int seed = GetParam();
  std::mt19937 random(seed);
  Environment settings;
  for (const auto& [name, values] : OpenQuestions()) {
    settings["GPUSCOPE_SIM_" + name] = values[(seed < 3 ? seed : random()) % values.size()];
  }
  ExpectOwnLogBack(seed, settings, releases[seed % releases.size()]);
}

INSTANTIATE_TEST_SUITE_P(Seed, RandomProgram, ::testing::Range(0, 21));

class NvidiasWalker : public ::testing::TestWithParam<std::string> {};

// From 13.2 NVIDIA's library answers nothing without a driver.
TEST_P(NvidiasWalker, StepsThroughTheBuffersAndNamesTheCalls) {
  const std::string library =
      Built(StrCat("cupti-releases/", GetParam(), "/lib/libcupti.so.", GetParam().substr(0, 2)));
  if (!std::filesystem::exists(library)) GTEST_SKIP() << "GPUSCOPE_CUPTI_RELEASES lacks it";
  ExpectOwnLogBack(100,
                   {{"GPUSCOPE_SIM_REAL_CUPTI", library},
                    {"GPUSCOPE_SIM_RECORD_ORDER", "shuffled"},
                    {"ASAN_OPTIONS", "detect_leaks=0"}},  // NVIDIA's own
                   GetParam());
}

INSTANTIATE_TEST_SUITE_P(Cupti, NvidiasWalker,
                         ::testing::Values("12.1", "12.6", "12.8", "12.9", "13.0"));

}  // namespace
}  // namespace gpuscope::testing
