// Whole programs: nvcc's launches, injection, the log, and replay.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <sstream>

#include "replay/kineto_file.h"
#include "tests/harness.h"

namespace sim {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

constexpr char kInjection[] = "CUDA_INJECTION64_PATH=" SIM_INJECTED;

std::vector<json> Lines(const Outcome& outcome, const std::string& kind) {
  std::vector<json> lines;
  std::istringstream log(outcome.log);
  for (std::string text; std::getline(log, text);) {
    json line = json::parse(text);
    if (line["kind"] == kind) lines.push_back(std::move(line));
  }
  return lines;
}

TEST(SimPrograms, ChevronsReportEitherIdAndTheLogAgreesWithCupti) {
  for (const std::string call : {"cudaLaunchKernel", "__cudaLaunchKernel"}) {
    const Outcome outcome = ExpectPasses({kInjection, "LAUNCH_ID=" + call, "LATE_FLUSH=aborts"},
                                         [] { Exec(SIM_CHEVRONS); });
    const json kernel = Lines(outcome, "kernel").at(0);
    const uint64_t start_ns = kernel["start_ns"];
    EXPECT_THAT(outcome.errors, HasSubstr("kernel _Z4spinm " + std::to_string(start_ns) + " " +
                                          std::to_string(start_ns + 1234)));
    const json launch = Lines(outcome, "api").at(0);
    EXPECT_EQ(launch["name"], call);
    EXPECT_EQ(launch["correlation"], kernel["correlation"]);
    EXPECT_EQ(Lines(outcome, "sync").at(0)["type"], "context");
    EXPECT_EQ(Lines(outcome, "summary").at(0)["buffers_completed"], 1);
  }
}

TEST(SimPrograms, InjectionCanBeLimitedToTheFirstEnvironment) {
  const auto start = [] { ASSERT_OK(cuInit(0)); };
  EXPECT_THAT(ExpectPasses({kInjection}, start).errors, HasSubstr("injected"));
  const SettingList strict = {kInjection, "INJECTION=startup"};
  EXPECT_THAT(ExpectPasses(strict, start).errors, Not(HasSubstr("injected")));
  EXPECT_THAT(ExpectPasses(strict, [] { Exec(SIM_CHEVRONS); }).errors, HasSubstr("injected"));
}

TEST(SimPrograms, TheLogSurvivesHostileNames) {
  const Outcome outcome = ExpectPasses({}, [] {
    ASSERT_OK(
        cuLaunchKernel(Named("\"\\\n\x01\xFF"), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  });
  EXPECT_EQ(Lines(outcome, "kernel").at(0)["name"], "\"\\\n\x01\uFFFD");
}

Outcome Replay(const std::string& trace) {
  return RunChild({kInjection}, [&] {
    const int file = memfd_create("trace", 0);
    ASSERT_EQ(write(file, trace.data(), trace.size()), static_cast<ssize_t>(trace.size()));
    setenv("REFUSE_AT_FIRST", "1", 1);
    Exec(SIM_FOLDER "/sim_replay", ("/proc/self/fd/" + std::to_string(file)).c_str());
  });
}

TEST(SimReplay, KeepsTimesNamesAndIdsAndWaitsForBuffers) {
  const Outcome outcome = Replay(R"json({"traceEvents": [
    {"ph": "X", "cat": "kernel", "name": "a<b>", "ts": 500000.001, "dur": 0.1},
    {"ph": "X", "cat": "kernel", "name": "backwards", "ts": 500002, "dur": -1},
    {"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy DtoH (Device -> Pinned)", "ts": 500003,
     "dur": 1, "args": {"device": 2, "stream": 9, "bytes": 64}},
    {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "tid": "42", "ts": 500000},
    {"ph": "X", "cat": "cuda_runtime", "name": "INVALID", "ts": 500000, "args": {"cbid": 41}},
    {"ph": "X", "cat": "cuda_runtime", "name": "hipMalloc", "tid": 5, "ts": 500000},
    {"ph": "X", "cat": "cuda_runtime", "name": "cudaGetDevice", "ts": 500000},
    {"ph": "X", "cat": "cpu_op", "name": "aten::add", "ts": 1}
  ], "baseTimeNanoseconds": 1800000000000000000})json");
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  EXPECT_EQ(outcome.errors,
            "injected at second 1800000000\n"
            "kernel a<b> 1800000000500000001 1800000000500000101\n"
            "kernel backwards 1800000000500002000 1800000000500001000\n"
            "call cudaLaunchKernel_v7000 thread 42\n"
            "call cudaMemcpyAsync_v3020 thread 0\n"
            "call unknown thread 5\n");
  const json copy = Lines(outcome, "memcpy").at(0);
  EXPECT_EQ(copy["direction"], "DtoH");
  EXPECT_EQ(copy["to"], "pinned");
  EXPECT_EQ(copy["device"], 2);
  const json summary = Lines(outcome, "summary").at(0);
  EXPECT_EQ(summary["buffers_refused"], 3);
  EXPECT_TRUE(summary["dropped"].empty());
}

TEST(SimReplay, TakesABareArrayAndZeroTimes) {
  EXPECT_THAT(Replay(R"([{"ph": "X", "cat": "Kernel", "name": "k", "ts": 0, "dur": 0}])").errors,
              HasSubstr("kernel k 0 0\n"));
}

TEST(SimReplay, RefusesBrokenFiles) {
  for (const char* trace : {"", "7", "[{", R"([{"cat": "kernel", "ts": "soon"}])"}) {
    EXPECT_TRUE(testing::ExitedWithCode(2)(Replay(trace).status)) << trace;
  }
}

TEST(SimReplay, ReadsDecimalsExactly) {
  EXPECT_EQ(ParseMicrosecondsToNs("1800000000000000.001"), 1'800'000'000'000'000'001);
  EXPECT_EQ(ParseMicrosecondsToNs("-2.5"), -2'500);
  EXPECT_EQ(ParseMicrosecondsToNs("1.8e+15"), 1'800'000'000'000'000'000);
  EXPECT_EQ(ParseMicrosecondsToNs("15E-4"), 2);
  EXPECT_EQ(ParseMicrosecondsToNs("0.0004"), 0);
  for (const char* bad : {"", "-", "1e", "1.2.3", "1e30"}) {
    EXPECT_EQ(ParseMicrosecondsToNs(bad), std::nullopt) << bad;
  }
}

}  // namespace
}  // namespace sim
