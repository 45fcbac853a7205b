#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>
#include <set>

#include "core/base/clock.h"
#include "support/sandbox.h"
#include "support/views.h"
#include "tools/doctor/trace_checks.h"
#include "tools/import/native/load.h"

namespace gpuscope::testing {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::StartsWith;

std::set<int> HiddenIds(const json& answers) {
  std::set<int> ids;
  for (const json& device : answers.at("hidden_device_ids").at("hidden"))
    ids.insert(device.at("id_in_device_record").get<int>());
  return ids;
}

class Doctor : public ::testing::Test {
 protected:
  Outcome Run(Command options, Environment settings) {
    options.insert(options.begin(), "doctor");
    settings.emplace("TMPDIR", sandbox_.folder());
    return sandbox_.Gpuscope(options, settings);
  }

  json Questions(const Environment& settings, int exit_status = 0) {
    const Outcome outcome = Run({"--json", "--rounds", "0"}, OnSimulator(settings));
    EXPECT_EQ(outcome.exit_status, exit_status) << outcome.err;
    return json::parse(outcome.out)["questions"];
  }

  // Expects one failure, and returns its line and that of its remedy.
  static std::string OnlyFailure(const Outcome& outcome) {
    EXPECT_EQ(outcome.exit_status, 1) << outcome.out;
    const std::vector<std::string> lines = Lines(outcome.out);
    EXPECT_THAT(lines, Contains(StartsWith("failed")).Times(1));
    for (size_t i = 0; i + 1 < lines.size(); ++i) {
      if (lines[i].rfind("failed", 0) == 0) return lines[i] + lines[i + 1];
    }
    return "";
  }

  Outcome WithFaultyDriver(const std::string& fault, const Command& options = {}) {
    return Run(options,
               {{"LD_LIBRARY_PATH", Built("tests/faulty_driver")}, {"DRIVER_FAULT", fault}});
  }

  // The program and its library in a new place, as if installed there.
  fs::path CopyInstallation() {
    fs::path root = sandbox_.folder() / "moved";
    fs::create_directories(root / "bin");
    fs::create_directories(root / "lib");
    fs::copy(Built("bin/gpuscope"), root / "bin");
    fs::create_symlink(Built("lib/libgpuscope.so.1"), root / "lib/libgpuscope.so.1");
    return root;
  }

  Sandbox sandbox_;
};

TEST_F(Doctor, PassesOnEveryDeviceAndLeavesNothingBehind) {
  // A mode, a window and a level of detail in the user's shell must not reach the self-test.
  const Outcome outcome = Run({}, OnSimulator({{"GPUSCOPE_SIM_DEVICES", "3"},
                                               {"GPUSCOPE_SIM_CUPTI", "13.5"},
                                               {"GPUSCOPE", "manual"},
                                               {"GPUSCOPE_DELAY", "100s"},
                                               {"GPUSCOPE_DETAIL", "lean"}}));
  EXPECT_EQ(outcome.exit_status, 0) << outcome.out;
  EXPECT_THAT(Lines(outcome.out), Contains(ContainsRegex("^ok +device .*Simulated GPU")).Times(3));
  for (const std::string check : {"driver", "cupti", "rival", "trace", "kernels", "copies", "syncs",
                                  "allocations", "graph", "clocks", "linked"}) {
    EXPECT_THAT(Lines(outcome.out), Contains(ContainsRegex("^ok +" + check + " ")));
  }
  EXPECT_THAT(outcome.out, Not(HasSubstr("remedy")));
  EXPECT_THAT(sandbox_.Files(""), IsEmpty());
}

TEST_F(Doctor, PassesWithTheOldestCupti) {
  const Outcome outcome = Run({}, OnSimulator({}, "12.1"));
  EXPECT_EQ(outcome.exit_status, 0) << outcome.out;
  EXPECT_THAT(outcome.out, ContainsRegex("ok +cupti +version 18, .*libcupti.so.12"));
}

TEST_F(Doctor, ReadsThePathOfCuptiAsTheLibraryDoes) {
  const Outcome outcome =
      Run({}, OnSimulator({{"HOME", Built("sim")},
                           {"GPUSCOPE_CUPTI", " \"~/cupti-12.6/libcupti.so.12\"\r"}}));
  EXPECT_EQ(outcome.exit_status, 0) << outcome.out;
  EXPECT_THAT(outcome.out, ContainsRegex("ok +cupti +version 24, "));
}

TEST_F(Doctor, WarnsOfAnOldDriverAndAnUntestedCupti) {
  EXPECT_THAT(Run({}, OnSimulator({{"GPUSCOPE_SIM_DRIVER_VERSION", "12000"}}, "12.1")).out,
              ContainsRegex("warning +driver +CUDA 12.0"));
  EXPECT_THAT(Run({}, OnSimulator({{"GPUSCOPE_SIM_CUPTI", "future"}})).out,
              ContainsRegex("warning +cupti .*newer than any"));
}

TEST_F(Doctor, WarnsOfEachPublishedDefectOfItsCuptiAndStillPasses) {
  for (const auto& [release, defects] : Counts{{"13.0", 1}, {"13.2", 2}}) {
    const Outcome outcome = Run({}, OnSimulator({{"GPUSCOPE_SIM_CUPTI", release}}));
    EXPECT_EQ(outcome.exit_status, 0) << outcome.out;
    EXPECT_THAT(Lines(outcome.out), Contains(ContainsRegex("^warning +defect ")).Times(defects));
    EXPECT_THAT(outcome.out, HasSubstr("host memory"));
  }
}

TEST_F(Doctor, WarnsOfBadSettingsAndOtherToolsAndStillPasses) {
  const Outcome outcome = Run({}, OnSimulator({{"GPUSCOPE_MEMORY", "plenty"},
                                               {"GPUSCOPE_SIM_CUPTI", "13.5"},
                                               {"CUDA_INJECTION64_PATH", "/opt/\x1B[2Jtool.so"}}));
  EXPECT_EQ(outcome.exit_status, 0) << outcome.out;
  EXPECT_THAT(Lines(outcome.out), AllOf(Contains(ContainsRegex("^warning.*GPUSCOPE_MEMORY")),
                                        Contains(ContainsRegex("^warning.*tool.so")),
                                        Contains(HasSubstr("remedy:")).Times(2)));
  EXPECT_THAT(outcome.out, Not(HasSubstr("\x1B")));
}

struct Fault {
  const char* name;
  Environment settings;
  const char* pattern;  // the check, what it says, and its remedy
};

class DoctorFault : public Doctor, public ::testing::WithParamInterface<Fault> {};

TEST_P(DoctorFault, IsNamedWithItsRemedy) {
  EXPECT_THAT(OnlyFailure(Run({}, OnSimulator(GetParam().settings))),
              ContainsRegex(GetParam().pattern));
}

INSTANTIATE_TEST_SUITE_P(
    Simulator, DoctorFault,
    ::testing::Values(
        Fault{"Rival", {{"GPUSCOPE_SIM_RIVAL", "1"}}, "rival +Simulated rival.*remedy:.*Nsight"},
        Fault{"UnnamedRival",
              {{"GPUSCOPE_SIM_RIVAL", "1"}, {"GPUSCOPE_SIM_CUPTI", "12.6"}},
              "rival +another tool.*remedy:.*Nsight"},
        Fault{"NoCupti", {{"GPUSCOPE_CUPTI", "missing.so"}}, "cupti +no CUPTI.*remedy: +install"},
        Fault{"CuptiNewerThanTheDriver",
              {{"GPUSCOPE_SIM_DRIVER_VERSION", "12080"}, {"GPUSCOPE_CUPTI", "libcupti.so.13"}},
              "cupti .*remedy:.*no newer than the driver"},
        Fault{"NoDevices",
              {{"GPUSCOPE_SIM_DEVICES", "0"}},
              "device .*NO_DEVICE.*remedy:.*nvidia-smi"},
        Fault{"HiddenDevices",
              {{"CUDA_VISIBLE_DEVICES", "7"}},
              "device .*remedy: +CUDA_VISIBLE_DEVICES is \"7\""},
        Fault{"DroppedRecords",
              {{"GPUSCOPE_SIM_DROPPED", "5"}},
              "trace .*cupti_dropped \\(5\\).*remedy:.*GPUSCOPE_MEMORY"},
        Fault{"FatalError",
              {{"GPUSCOPE_SIM_FATAL_AFTER_RECORDS", "30"}},
              "trace +CUPTI failed.*remedy:.*another release"},
        Fault{"RefusedKind", {{"GPUSCOPE_SIM_REFUSED_KIND", "49"}}, "trace .*kind 49.*remedy:"},
        Fault{"NoGraphCallbacks",
              {{"GPUSCOPE_SIM_GRAPH_CALLBACKS", "0"}},
              "graph +device 0 has 0 spin nodes, not 12.*remedy:"},
        Fault{"SkewedClock", {{"GPUSCOPE_SIM_SKEW_NS", "60000000000"}}, "clocks .*remedy:"},
        Fault{"IgnoredInjection",
              {{"GPUSCOPE_SIM_INJECTION", "startup"}},
              "linked +the driver ignores.*remedy:.*gpuscope record"}),
    [](const auto& fault) { return fault.param.name; });

TEST_F(Doctor, TheRemedyForAnIgnoredInjectionPathWorks) {
  Environment settings = OnSimulator({{"GPUSCOPE_SIM_INJECTION", "startup"}});
  const std::string failure = OnlyFailure(Run({}, settings));
  settings["CUDA_INJECTION64_PATH"] = failure.substr(failure.rfind('=') + 1);
  EXPECT_EQ(Run({}, settings).exit_status, 0);
}

TEST_F(Doctor, WithNoDriverJsonSaysWhyNothingIsAnswered) {
  // It comes before the driver of a machine that has one, and cannot be loaded.
  WriteFile(sandbox_.folder() / "libcuda.so.1", "");
  const Outcome outcome = Run({"--json"}, {{"LD_LIBRARY_PATH", sandbox_.folder()}});
  EXPECT_EQ(outcome.exit_status, 1);
  const json report = json::parse(outcome.out);
  EXPECT_EQ(report["ok"], false);
  EXPECT_TRUE(report["driver"].is_null());
  EXPECT_THAT(RowWhere(report["checks"], "result", "failed")["remedy"].dump(),
              HasSubstr("install NVIDIA's driver"));
  EXPECT_THAT(report["questions"], SizeIs(16));
  for (const json& answer : report["questions"]) {
    EXPECT_EQ(answer["answered"], false);
    EXPECT_THAT(answer["reason"].dump(), HasSubstr("no CUDA driver"));
  }
}

TEST_F(Doctor, OutlivesADriverThatCrashesOrHangs) {
  EXPECT_THAT(OnlyFailure(WithFaultyDriver("crash")), ContainsRegex("device .*crashed.*remedy:"));
  EXPECT_THAT(OnlyFailure(WithFaultyDriver("hang", {"--timeout", "1"})),
              ContainsRegex("hung.*remedy:.*--timeout"));
  EXPECT_THAT(OnlyFailure(WithFaultyDriver("803")), ContainsRegex("803.*remedy:.*kernel module"));
}

TEST_F(Doctor, AnInterruptionEndsTheProbeBlamesNothingAndLeavesNoFolder) {
  const Outcome outcome = WithFaultyDriver("interrupt", {"--json", "--timeout", "3600"});
  EXPECT_EQ(outcome.signal, SIGTERM);
  const json report = json::parse(outcome.out);
  EXPECT_EQ(report["complete"], false);
  EXPECT_EQ(report["ok"], false);
  EXPECT_THAT(report["checks"], IsEmpty());
  EXPECT_THAT(outcome.err, Not(HasSubstr("failed")));
  EXPECT_THAT(sandbox_.Files(""), IsEmpty());
}

TEST_F(Doctor, EndedHalfwayItLeavesWhatItHadFound) {
  const pid_t doctor = sandbox_.Start(
      {Built("bin/gpuscope"), "doctor", "--json", "-o", ".", "--rounds", "1000", "--loop-ms", "1"},
      OnSimulator());
  // What is on the disk while it runs is what SIGKILL would leave.
  json saved;
  base::WaitUntil(200 * base::kSecondNs, [&] {
    usleep(50'000);
    const std::vector<std::string> folders = sandbox_.Files("");
    if (folders.empty() || !fs::exists(folders[0] + "/doctor.json")) return false;
    saved = ReadJson(folders[0] + "/doctor.json");
    return saved["questions"].contains("overhead");
  });
  kill(doctor, SIGTERM);
  for (json report : {saved, json::parse(sandbox_.Wait(doctor).out)}) {
    EXPECT_EQ(report["complete"], false);
    EXPECT_EQ(RowWhere(report["checks"], "name", "linked")["result"], "ok");
    EXPECT_EQ(report["questions"]["pageable_upload"]["answered"], true);
    EXPECT_GT(report["questions"]["overhead"]["rows"][0]["off_ns"], 0);
    EXPECT_THAT(report["questions"]["overhead"]["failed_modes"], IsEmpty());
  }
}

TEST_F(Doctor, SaysWhenItsProbeIsNotInstalled) {
  EXPECT_THAT(
      OnlyFailure(sandbox_.Run({CopyInstallation() / "bin/gpuscope", "doctor"}, OnSimulator())),
      ContainsRegex("install .*moved/lib/gpuscope/probe.*remedy:"));
}

TEST_F(Doctor, BadUsageGivesStatusTwo) {
  WriteFile(sandbox_.folder() / "file", "");
  for (const Command& options : {Command{"--fast"}, Command{"extra"}, Command{"--rounds", "1"},
                                 Command{"--overhead", "--rounds", "0"}, Command{"--timeout", "0"},
                                 Command{"-o", "file/traces"}}) {
    const Outcome outcome = Run(options, OnSimulator());
    EXPECT_EQ(outcome.exit_status, 2) << options[0];
    EXPECT_THAT(Lines(outcome.err), ElementsAre(StartsWith("gpuscope: ")));
  }
}

TEST_F(Doctor, EachCheckNoticesItsOwnKindOfDamageToAKeptTrace) {
  ASSERT_EQ(Run({"-o", "."}, OnSimulator({{"GPUSCOPE_SIM_DEVICES", "2"}})).exit_status, 0);
  const std::string file = import::NativeTracesIn(sandbox_.Files("").at(0) + "/injected").at(0);
  const auto failures = [&](auto damage) {
    model::Trace trace = import::LoadTrace(file).value();
    damage(trace);
    std::vector<std::string> names;
    for (const doctor::Check& check : doctor::CheckKnownWork(trace, 2)) {
      if (check.result == doctor::Result::kFailed) names.push_back(check.name);
    }
    return names;
  };
  const auto lose_scope_of = [](pb::OperationKind kind) {
    return [kind](model::Trace& trace) {
      const auto& operations = trace.records.operations;
      const auto first = std::find_if(operations.begin(), operations.end(), [&](const auto& row) {
        return trace.ShapeOf(row).kind == kind;
      });
      trace.operation_path.at(first - operations.begin()) = 0;
    };
  };
  using model::Trace;
  EXPECT_THAT(failures([](Trace&) {}), IsEmpty());
  EXPECT_THAT(failures(lose_scope_of(pb::OPERATION_KERNEL)), ElementsAre("kernels", "clocks"));
  EXPECT_THAT(failures(lose_scope_of(pb::OPERATION_MEMSET)), ElementsAre("copies"));
  EXPECT_THAT(failures([](Trace& trace) { trace.waits.clear(); }), ElementsAre("syncs"));
  EXPECT_THAT(failures([](Trace& trace) { trace.records.memory.pop_back(); }),
              ElementsAre("allocations"));
  EXPECT_THAT(failures([](Trace& trace) { trace.records.operations.back().graph = 0; }),
              ElementsAre("graph"));
  EXPECT_THAT(failures([](Trace& trace) { trace.records.operations[0].duration_ns /= 2; }),
              ElementsAre("clocks"));
}

TEST_F(Doctor, AnswersFollowTheSimulatorsDefaults) {
  json answers = Questions({});
  EXPECT_EQ(answers["virtual_memory_records"]["records_by_call"], json::object());
  EXPECT_EQ(answers["graph_allocation_records"]["records_by_call"], json::object());
  EXPECT_EQ(answers["runtime_launch"]["runtime_calls"][0]["id"], 211);
  EXPECT_EQ(answers["runtime_launch"]["nested_driver_records"], false);
  EXPECT_EQ(answers["ids_without_api_tracing"]["ids_are_set"], true);
  EXPECT_EQ(answers["plain_flush_while_busy"]["delivered_on_flushing_thread"], false);
  EXPECT_EQ(answers["forced_flush"]["running_kernel"], "no_times");
  EXPECT_EQ(answers["exit_flush"]["delivers_last_kernels"], true);
  EXPECT_EQ(answers["exit_flush_attached_before_cuda"]["delivers_last_kernels"], true);
  EXPECT_EQ(answers["graph_ids"]["new_ids_for_each_instance"], true);
  EXPECT_EQ(answers["graph_ids"]["records_name_source_nodes"], false);
  EXPECT_EQ(answers["graph_ids"]["instances"][1]["cloned_node_callbacks"], 2);
  EXPECT_EQ(answers["reordered_device_ids"]["reason"], "it takes two devices");
  EXPECT_EQ(answers["injection_set_in_process"]["honoured"], true);
  EXPECT_EQ(answers["pageable_upload"]["blocks"], false);
  EXPECT_EQ(answers["whole_graph_tracing"]["works"], true);
  EXPECT_EQ(answers["hardware_tracing"]["enabled"], false);
  EXPECT_EQ(answers["overhead"]["reason"], "--rounds is 0");
}

TEST_F(Doctor, AnswersFollowTheOppositeSettings) {
  json answers = Questions({{"GPUSCOPE_SIM_VMM_RECORDS", "create"},
                            {"GPUSCOPE_SIM_LAUNCH_ID", "__cudaLaunchKernel"},
                            {"GPUSCOPE_SIM_GRAPH_MEMORY_RECORDS", "1"},
                            {"GPUSCOPE_SIM_NESTED_RECORDS", "1"},
                            {"GPUSCOPE_SIM_HARDWARE_TRACE", "1"},
                            {"GPUSCOPE_SIM_CUPTI", "13.5"},
                            {"GPUSCOPE_SIM_REFUSED_KIND", "51"},
                            {"GPUSCOPE_SIM_FLUSH_THREAD", "caller"},
                            {"GPUSCOPE_SIM_FORCED_FLUSH", "started"},
                            {"GPUSCOPE_SIM_PAGEABLE_UPLOAD", "blocks"},
                            {"GPUSCOPE_SIM_RECORD_ORDER", "shuffled"},
                            {"GPUSCOPE_SIM_FLUSH_EXTRA", "empty"},
                            {"GPUSCOPE_SIM_DEVICES", "3"},
                            {"GPUSCOPE_SIM_INJECTION", "startup"}},
                           /*exit_status=*/1);
  EXPECT_EQ(answers["virtual_memory_records"]["records_by_call"],
            json({{"cuMemCreate", 1}, {"cuMemRelease", 1}}));
  EXPECT_EQ(answers["graph_allocation_records"]["records_by_call"], json({{"cuGraphLaunch", 6}}));
  EXPECT_EQ(answers["runtime_launch"]["runtime_calls"][0]["id"], 505);
  EXPECT_EQ(answers["runtime_launch"]["nested_driver_records"], true);
  EXPECT_EQ(answers["plain_flush_while_busy"]["delivered_on_flushing_thread"], true);
  EXPECT_EQ(answers["forced_flush"]["running_kernel"], "start_only");
  EXPECT_EQ(answers["injection_set_in_process"]["honoured"], false);
  EXPECT_EQ(answers["pageable_upload"]["blocks"], true);
  EXPECT_EQ(answers["whole_graph_tracing"]["works"], false);
  EXPECT_EQ(answers["hardware_tracing"]["enabled"], true);
  EXPECT_EQ(answers["hardware_tracing"]["failed_checks"], json::object());
  EXPECT_THAT(HiddenIds(answers), ElementsAre(0, 1));
}

TEST_F(Doctor, AnswersFollowTheRemainingSettingsAndUseOnlyVisibleDevices) {
  json answers = Questions({{"GPUSCOPE_SIM_VMM_RECORDS", "map"},
                            {"GPUSCOPE_SIM_FORCED_FLUSH", "blocks"},
                            {"GPUSCOPE_SIM_MIG", "1"},
                            {"GPUSCOPE_SIM_DEVICE_RECORDS", "dump"},
                            {"GPUSCOPE_SIM_HIDDEN_IDS", "last"},
                            {"GPUSCOPE_SIM_DEVICES", "4"},
                            {"CUDA_VISIBLE_DEVICES", "1,3"}});
  EXPECT_EQ(answers["virtual_memory_records"]["records_by_call"],
            json({{"cuMemMap", 1}, {"cuMemUnmap", 1}}));
  EXPECT_EQ(answers["forced_flush"]["running_kernel"], "waits");
  EXPECT_EQ(answers["reordered_device_ids"]["cuda_visible_devices"], "3,1");
  EXPECT_EQ(answers["reordered_device_ids"]["ids_are_ordinals"], true);
  EXPECT_EQ(answers["hidden_device_ids"]["cuda_visible_devices"], "3");
  EXPECT_THAT(HiddenIds(answers), ElementsAre(1, 2, 3));
}

TEST_F(Doctor, WithoutItsCudaModuleOnlyTheRuntimeQuestionGoesUnanswered) {
  const fs::path root = CopyInstallation();
  fs::copy(Built("lib/gpuscope"), root / "lib/gpuscope");
  fs::remove(root / "lib/gpuscope/runtime_launch.so");
  const Outcome outcome =
      sandbox_.Run({root / "bin/gpuscope", "doctor", "--json", "--rounds", "0"}, OnSimulator());
  EXPECT_EQ(outcome.exit_status, 0) << outcome.err;
  json answers = json::parse(outcome.out)["questions"];
  EXPECT_THAT(answers["runtime_launch"]["reason"].dump(), HasSubstr("without nvcc"));
  EXPECT_EQ(answers["ids_without_api_tracing"]["answered"], true);
}

TEST_F(Doctor, OverheadHasEveryLoopAndModeInOffOnOffRounds) {
  const Outcome outcome = Run({"--overhead", "--json", "--rounds", "2", "--loop-ms", "1"},
                              OnSimulator({{"GPUSCOPE_METRICS", "metrics"}}));
  ASSERT_EQ(outcome.exit_status, 0) << outcome.err;
  EXPECT_THAT(sandbox_.Files("metrics"), IsEmpty()) << "the probe published figures";
  const json rows = json::parse(outcome.out)["questions"]["overhead"]["rows"];
  std::set<std::string> loops, modes;
  for (const json& row : rows) {
    const std::string loop = *loops.insert(row["loop"].get<std::string>()).first;
    const std::string mode = *modes.insert(row["mode"].get<std::string>()).first;
    EXPECT_THAT(Lines(outcome.err), AllOf(Contains(StartsWith(loop)),
                                          Contains(StartsWith("  " + mode + " ")).Times(3)));
    ASSERT_THAT(row["off_on_off_ns"], ElementsAre(SizeIs(3), SizeIs(3)));
    double added_ns = 0;
    for (const json& round : row["off_on_off_ns"])
      added_ns += round[1].get<double>() - (round[0].get<double>() + round[2].get<double>()) / 2;
    EXPECT_NEAR(row["added_ns"]["mean"].get<double>(), added_ns / 2, 0.001);
    EXPECT_LE(row["added_ns"]["low"], row["added_ns"]["mean"]);
    EXPECT_GE(row["added_ns"]["high"], row["added_ns"]["mean"]);
    EXPECT_EQ(row["over_bare_percent"].is_null(), mode == "bare_cupti");
    EXPECT_EQ(row["fell_back"], false);
  }
  EXPECT_THAT(rows, SizeIs(27));
  EXPECT_THAT(loops, ElementsAre("gpu_bound", "graph_replay", "launch_bound"));
  EXPECT_THAT(modes, ElementsAre("bare_cupti", "flight", "flight_lean", "lean", "manual_paused",
                                 "manual_waiting", "pb", "pb_json", "whole_graphs"));
}

TEST_F(Doctor, AModeThatFailsIsNamedAndTheOthersKeepTheirRows) {
  // Of all the modes, only the bare client cannot do without records of waits.
  const Outcome outcome = Run({"--overhead", "--rounds", "2", "--loop-ms", "1"},
                              OnSimulator({{"GPUSCOPE_SIM_REFUSED_KIND", "38"}}));
  EXPECT_EQ(outcome.exit_status, 1);
  EXPECT_THAT(Lines(outcome.out),
              AllOf(Contains(ContainsRegex("^failed +overhead +in mode bare_cupti: cupti")),
                    Contains(ContainsRegex("^  lean .* ± [0-9]")).Times(3),
                    Not(Contains(StartsWith("  bare_cupti")))));
}

TEST_F(Doctor, OverheadOwnsUpToRecordsThatWereDropped) {
  const Outcome outcome = Run({"--overhead", "--rounds", "2", "--loop-ms", "1"},
                              OnSimulator({{"GPUSCOPE_SIM_DROPPED", "7"}}));
  EXPECT_THAT(Lines(outcome.out), Contains(ContainsRegex("^  pb .* 14$")).Times(3));
}

}  // namespace
}  // namespace gpuscope::testing
