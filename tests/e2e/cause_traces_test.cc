// Small traces with one known cause each. The first finding must give its kind, its place, and
// what the cure saves when the model runs it.
#include <gmock/gmock.h>

#include <iostream>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "support/outcomes/advice.h"
#include "support/outcomes/judge.h"
#include "support/sandbox.h"
#include "support/torch_file.h"

namespace gpuscope::testing::outcomes {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class CauseTraces : public ::testing::Test {
 protected:
  void Examine(const Program& program) {
    program_ = program;
    report_ = ReportOn(program);
  }

  void TearDown() override {
    if (HasFailure()) std::cerr << "The findings were " << report_["findings"].dump(1) << "\n";
  }

  const nlohmann::json& First() const {
    if (report_.at("findings").empty()) throw std::runtime_error("the report has no finding");
    return report_["findings"][0];
  }
  std::string Words() const { return WordsOf(First()); }

  std::vector<std::string> Kinds() const {
    std::vector<std::string> kinds;
    for (const nlohmann::json& finding : report_.at("findings")) kinds.push_back(finding["kind"]);
    return kinds;
  }

  // `gain_ms` is for one step. It checks the model's cure as well as the finding.
  void ExpectGain(const nlohmann::json& finding, const Program& cured, double gain_ms) const {
    const double gain_ns = TrueGainPerStepNs(program_, cured, report_);
    EXPECT_NEAR(gain_ns / kMs, gain_ms, 0.06 * gain_ms) << "in the model";
    EXPECT_NEAR(finding.at("gain_per_step_ns").get<double>(), gain_ns, 0.05 * gain_ns);
  }
  void ExpectGain(const std::vector<Fix>& cure, double gain_ms) const {
    ExpectGain(First(), WithFixes(program_, cure), gain_ms);
  }

  void ExpectFirst(const std::string& kind, const std::string& scope) const {
    EXPECT_EQ(First()["kind"], kind);
    EXPECT_EQ(First()["scope"], "ProfilerStep/" + scope);
  }

  void ExpectPlace(const std::string& file, int line) const {
    EXPECT_EQ(First()["stack"].at(0)["file"], file);
    EXPECT_EQ(First()["stack"].at(0)["line"], line);
  }

  static Code PrepareThenWait(int64_t prepare_ns) {
    return Scope("prepare", Host(prepare_ns)) + Kernel("gemm", 10 * kMs) +
           Scope("readback", StreamSync());
  }

  Program program_;
  nlohmann::json report_;
};

TEST_F(CauseTraces, AWaitComesBeforeTheHostCodeThatItExposes) {
  Examine(Loop(20, PrepareThenWait(5 * kMs)));
  ExpectFirst("sync_stall", "readback");
  ExpectGain({{Fix::kRemoveWait, "readback"}}, 4.76);
}

TEST_F(CauseTraces, HostCodeTooLongToHideComesBeforeTheWait) {
  Examine(Loop(20, PrepareThenWait(20 * kMs)));
  ExpectFirst("host_gap", "prepare");
  ExpectGain({{Fix::kScaleHost, "prepare", 0}}, 20);
  ASSERT_THAT(Kinds(), ElementsAre("host_gap", "sync_stall"));
  ExpectGain(report_["findings"][1], WithFixes(program_, {{Fix::kRemoveWait, "readback"}}), 9.5);
}

TEST_F(CauseTraces, ABusySideStreamHidesNoStall) {
  Examine(Loop(20, PrepareThenWait(5 * kMs), Kernel("background", 301 * kMs, 1)));
  ExpectFirst("sync_stall", "readback");
  ExpectGain({{Fix::kRemoveWait, "readback"}}, 4.76);
}

TEST_F(CauseTraces, ALongPageableUploadIsAFaultThoughTheGpuIsBusy) {
  Examine(Loop(20, Scope("upload", Upload(Memory::kPageable, 100 << 20, 8 * kMs)) +
                       Kernel("gemm", 10 * kMs) + StreamSync()));
  ExpectFirst("pageable_copy", "upload");
  ExpectGain({{Fix::kRemoveWait, "upload"}, {Fix::kOverlap, "upload"}}, 8);
  EXPECT_THAT(First()["advice"].get<std::string>(), AdvisesPinning());
}

TEST_F(CauseTraces, TwoWaitsInARowAreOneFinding) {
  Examine(Loop(20, Kernel("gemm", 10 * kMs) + Scope("readback", DeviceSync() + StreamSync()) +
                       Scope("prepare", Host(5 * kMs))));
  ExpectFirst("sync_stall", "readback");
  ExpectGain({{Fix::kRemoveWait, "readback"}}, 5);
  EXPECT_THAT(Kinds(), Contains("sync_stall").Times(1));
  EXPECT_THAT(Words(),
              AllOf(HasSubstr("cudaDeviceSynchronize"), HasSubstr("cudaStreamSynchronize")));
}

TEST_F(CauseTraces, ManySmallLaunchesComeBeforeTheWaitThatGainsLess) {
  Program program = Loop(20, Scope("layers", Times(300, Host(5 * kUs) + Kernel("add", 4 * kUs))) +
                                 Kernel("head", 3 * kMs) + Scope("readback", StreamSync()));
  Examine(program);
  ExpectFirst("launch_bound", "layers");
  EXPECT_THAT(First()["advice"].get<std::string>(), HasSubstr("graph"));
  ExpectGain({{Fix::kGraph, "layers"}}, 1.48);
  const Trial without_wait{program, {{Fix::kRemoveWait, "readback"}}};
  const Verdict verdict = Judge(without_wait, "many_small_launches");
  EXPECT_NEAR((verdict.before_ns - verdict.after_ns) / kMs, 1.43, 0.07)
      << Describe(without_wait, verdict);
}

TEST_F(CauseTraces, AnAllocationAndItsFreeAreOneFinding) {
  const Code work = Kernel("gemm", 5 * kMs) + StreamSync();
  Examine(Loop(20, Scope("forward", Malloc(2 * kMs) + work + Free(3 * kMs))));
  ExpectFirst("alloc_in_loop", "forward");
  ExpectGain(First(), Loop(20, work), 5);
  EXPECT_THAT(Kinds(), Contains("alloc_in_loop").Times(1));
  EXPECT_THAT(Words(), AllOf(HasSubstr("cudaMalloc"), HasSubstr("cudaFree")));
}

TEST_F(CauseTraces, TimeBeforeTheFirstKernelCounts) {
  const std::string resize = "images.py(30): resize";
  Examine(Loop(
      1, Function("serve.py(10): handle", Function(resize, Host(60 * kMs)) +
                                              Times(4, Kernel("conv", 10 * kMs)) + DeviceSync())));
  EXPECT_EQ(First()["kind"], "host_gap");
  ExpectPlace("images.py", 30);
  ExpectGain({{Fix::kScaleHost, resize, 0}}, 60);
}

TEST_F(CauseTraces, AGapIsPlacedInTheFrameWhereItWasSpent) {
  const std::string encode = "tokenizer.py(77): encode";
  const Code forward = Function("model.py(20): forward", Kernel("gemm", 4 * kMs) + Host(3 * kMs));
  Examine(
      Loop(4, Function("loop.py(5): step", Function(encode, Host(6 * kMs)) + forward + Host(kMs))));
  EXPECT_EQ(First()["kind"], "host_gap");
  ExpectPlace("tokenizer.py", 77);
  ExpectGain({{Fix::kScaleHost, encode, 0}}, 6);
}

TEST_F(CauseTraces, CommunicationFromBeforeTheStepsIsNotCountedInThem) {
  // The host is far ahead: two turns of the loop were launched before the recording began.
  TorchFile file;
  file.Member("distributedInfo", R"({"rank": 0, "world_size": 2})");
  for (int64_t turn = 0; turn < 5; ++turn) {
    int gemm = 9000 + static_cast<int>(turn);
    int reduce = gemm + 100;
    if (const int64_t step = turn - 2; step >= 0) {
      file.Event("user_annotation", absl::StrCat("ProfilerStep#", step), 1000 * step, 900);
      gemm = file.Launch(1000 * step + 10);
      reduce = file.Launch(1000 * step + 110);
    }
    file.Kernel(gemm, 10'000 * turn + 10, 4000);
    file.Kernel(reduce, 10'000 * turn + 4010, 6000, 7, "ncclDevKernel_AllReduce_Sum_f32");
  }
  Sandbox sandbox;
  WriteFile(sandbox.folder() / "rank0.json", file.Text());
  report_ = sandbox.Report();
  EXPECT_EQ(First()["kind"], "exposed_communication");
  const double steady_ns = report_["processes"][0]["steps"]["steady_ns"];
  EXPECT_NEAR(First().at("gain_ns").get<double>() / steady_ns, 0.6, 0.03);
}

TEST_F(CauseTraces, ExposedCommunicationGainsNothingWhereTheHostSetsThePace) {
  Program program = Loop(4, Times(5, Scope("reduce", AllReduce(60 * kUs)) + Host(95 * kUs) +
                                         Kernel("gemm", 60 * kUs) + Host(95 * kUs)));
  program.ranks.push_back(program.ranks[0]);
  Examine(program);
  EXPECT_LT(TrueGainPerStepNs(program, WithFixes(program, {{Fix::kOverlap, "reduce"}}), report_),
            kUs);
  EXPECT_THAT(Kinds(), Not(Contains("exposed_communication")));
}

TEST_F(CauseTraces, OverlappingALongCopyGainsOnlyTheKernelsTime) {
  Examine(Loop(4, Scope("upload", Upload(Memory::kPinned, 240'000'000, 9 * kMs)) +
                      Kernel("gemm", kMs) + StreamSync()));
  ExpectFirst("serial_copy", "upload");
  ExpectGain({{Fix::kOverlap, "upload"}}, 1);
  EXPECT_THAT(Words(), ::testing::ContainsRegex("(89|90)(\\.[0-9])?%"));
  EXPECT_THAT(First()["advice"].get<std::string>(), Not(AdvisesPinning()));
}

TEST_F(CauseTraces, LoadingInsideLaunchesIsNotHostCode) {
  Code first_uses;
  for (int kernel = 0; kernel < 8; ++kernel) {
    first_uses = first_uses + Kernel(absl::StrCat("kernel_", kernel), 5 * kUs) + Host(10 * kUs);
    first_uses[first_uses.size() - 2].loading_ns = 5 * kMs;
  }
  Program program = Loop(1, Scope("infer", first_uses));
  program.marks_steps = false;
  Examine(program);
  EXPECT_EQ(First()["kind"], "cold_start");
  EXPECT_EQ(First()["scope"], "infer");
  // The first of the eight loads comes before any GPU work, and may be left out.
  EXPECT_THAT(First().at("gain_ns").get<double>() / kMs,
              AllOf(::testing::Ge(34), ::testing::Le(41)));
  EXPECT_THAT(Kinds(), Not(Contains("host_gap")));
}

TEST_F(CauseTraces, AHostFunctionHoldsUpItsStream) {
  const auto step = [](const Code& callback) {
    return Kernel("forward", 10 * kMs) + Scope("grammar", callback) + Kernel("sample", kMs) +
           StreamSync();
  };
  Examine(Loop(30, step(HostFunction(5 * kMs))));
  ExpectFirst("host_callback", "grammar");
  ExpectGain(First(), Loop(30, step({})), 5);
}

TEST_F(CauseTraces, LaunchesThatBlockNameTheirSetting) {
  const Program cured =
      Loop(30, Times(100, Host(60 * kUs) + Kernel("gemm", 200 * kUs)) + StreamSync());
  Program program = cured;
  program.launches_block = true;
  Examine(program);
  EXPECT_EQ(First()["kind"], "blocking_launch");
  EXPECT_THAT(Words(), HasSubstr("CUDA_LAUNCH_BLOCKING"));
  ExpectGain(First(), cured, 6.8);
}

TEST_F(CauseTraces, CopiesAreDescribedByTheUsualOneAndPinnedOnesNeedNoPinning) {
  const auto turn = [](int64_t bytes, int64_t copy_ns) {
    return Upload(Memory::kPinned, bytes, copy_ns) + StreamSync() + Host(10 * kUs) +
           Kernel("fill", 2 * kUs) + Host(15 * kUs);
  };
  Program program = Loop(1, Times(29, turn(1 << 10, 2 * kUs)) + turn(1 << 20, 100 * kUs));
  program.marks_steps = false;
  Examine(program);
  std::string all_words;
  for (const nlohmann::json& finding : report_["findings"]) {
    all_words += WordsOf(finding);
    EXPECT_THAT(finding["advice"].get<std::string>(), Not(AdvisesPinning()));
  }
  EXPECT_THAT(all_words, AllOf(HasSubstr("1.0 KiB"), Not(HasSubstr("copy of 1.0 MiB"))));
}

}  // namespace
}  // namespace gpuscope::testing::outcomes
