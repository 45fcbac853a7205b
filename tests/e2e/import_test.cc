#include <fcntl.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "support/real_traces.h"
#include "support/sample_kineto.h"
#include "support/sandbox.h"
#include "support/torch_file.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;

class PublishedTrace : public RealTraceTest, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    RealTraceTest::SetUp();
    if (IsSkipped()) return;
    path_ = folder_ / GetParam();
    raw_ = ReadJson(folder_ / "expected.json").at(GetParam()).at("raw");
  }

  void ExpectRawWork(const json& report) const {
    EXPECT_EQ(report["complete"], true);
    EXPECT_EQ(report["counts"], raw_["counts"]);
    EXPECT_EQ(report["kernel_sum_ns"], raw_["kernel_sum_ns"]);
    EXPECT_EQ(report["operations_without_launch"], raw_["oddities"]["gpu_ops_without_api_call"]);
    EXPECT_EQ(report["devices"].size(), raw_["devices"].size());
    for (const auto& [index, expected] : raw_["devices"].items()) {
      const json& device = RowWhere(report["devices"], "index", std::stoi(index));
      for (const char* key : {"streams", "span_ns", "busy_ns"})
        EXPECT_EQ(device[key], expected[key]);
      int64_t idle_ns = 0;
      for (const json& part_ns : device.at("idle")) idle_ns += part_ns.get<int64_t>();
      EXPECT_EQ(idle_ns, expected["span_ns"].get<int64_t>() - expected["busy_ns"].get<int64_t>());
    }
    for (size_t i = 0; i < raw_["top_kernels"].size(); ++i) {
      for (const auto& [key, value] : raw_["top_kernels"][i].items()) {
        EXPECT_EQ(report["kernels"][i][key], value);
      }
    }
  }

  void ExpectRawCalls(const json& report) const {
    for (const char* group : {"sync_api", "may_block_api", "launch_api"}) {
      for (const auto& [name, expected] : raw_[group].items()) {
        const json& calls = RowWhere(report["api"], "name", name);
        EXPECT_EQ(calls["count"], expected["count"]) << name;
        EXPECT_EQ(calls["total_ns"], expected["total_ns"]) << name;
      }
    }
  }

  std::string path_;
  json raw_;
};

TEST_P(PublishedTrace, ReportGivesTheRawFigures) {
  const json report = sandbox_.Report(path_);
  ExpectRawWork(report);
  ExpectRawCalls(report);
  // The records that cudaEventQuery leaves are no waits.
  int records = 0;
  for (const json& count : raw_["sync_records"]) records += count.get<int>();
  for (const json& waits : report["syncs"]) records -= waits["count"].get<int>();
  for (const json& calls : report["api"]) {
    if (calls["name"] == "cudaEventQuery" && !raw_["sync_records"].empty()) {
      records -= calls["count"].get<int>();
    }
  }
  EXPECT_EQ(records, 0);
  for (const json& scope : report["scopes"]) {
    const std::string path = scope["path"];
    EXPECT_FALSE(absl::StrContains(path, "Step#") || absl::StrContains(path, "op_id")) << path;
  }
}

TEST_P(PublishedTrace, ItsChromeExportReadsBackTheSame) {
  ASSERT_EQ(sandbox_.Gpuscope({"export", path_, "-o", "again.json"}).exit_status, 0);
  const json report = sandbox_.Report("again.json");
  ExpectRawWork(report);
  ExpectRawCalls(report);
}

INSTANTIATE_TEST_SUITE_P(
    All, PublishedTrace,
    ::testing::Values("alexnet_syncs_a100.json.gz", "dlrm_rank0_v100.json.gz",
                      "dlrm_rank1_v100.json.gz", "llm_decode_graph_mi300.json.gz",
                      "llm_moe_eager_b200.json.gz", "llm_qwen_h100.json.gz",
                      "mlp_eager_rtx5080.json.gz", "mlp_graph_rtx5080.json.gz",
                      "recsys_graph_nccl_v100.json.gz", "resnet50_schema2021_v100.json.gz",
                      "tiny_event_sync_a100.json.gz", "video_diffusion_2gpu_after.sqlite",
                      "video_diffusion_2gpu_before.sqlite"),
    [](const auto& file) { return std::string(file.param, std::strchr(file.param, '.')); });

class Inputs : public ::testing::Test {
 protected:
  void Put(const std::string& name, const std::string& bytes) {
    WriteFile(sandbox_.folder() / name, bytes);
  }

  // A launch and its kernel every 10 us, each in a step.
  static std::string Steps(int count, int first_us = 0) {
    std::string text = "[";
    for (int i = 0; i < count; ++i) {
      const auto add = [&](const char* category, const char* name, int start_us, int duration_us) {
        absl::StrAppend(&text, R"({"ph":"X","pid":9,"tid":9,"cat":")", category, R"(","name":")",
                        name, R"(","ts":)", first_us + 10 * i + start_us, R"(,"dur":)", duration_us,
                        R"(,"args":{"correlation":)", i + 1, "}},");
      };
      add("user_annotation", "step", 0, 9);
      add("cuda_runtime", "cudaLaunchKernel", 1, 2);
      add("kernel", "k", 4, 5);
    }
    return text + "]";
  }

  json Report(Command arguments) {
    arguments.insert(arguments.begin(), {"report", "--json"});
    const Outcome run = sandbox_.Gpuscope(arguments);
    EXPECT_EQ(run.exit_status, 0) << run.err;
    return json::parse(run.out);
  }

  void ExpectRefusal(const Command& arguments, const std::string& cause) {
    const Outcome run = sandbox_.Gpuscope(arguments);
    EXPECT_EQ(run.exit_status, 2);
    EXPECT_THAT(Lines(run.err), ElementsAre(HasSubstr(cause)));
  }

  Outcome Shell(const std::string& script) {
    return sandbox_.Run({"bash", "-c", script, Built("bin/gpuscope")});
  }

  Sandbox sandbox_;
};

TEST_F(Inputs, AFolderMeansEachCaptureOnceAndNothingElse) {
  sandbox_.Trace(HostScenario("nested"));
  const std::string native = sandbox_.Files(".pb")[0];
  const std::string twin = sandbox_.Files(".json")[0];
  Put("torch.json", kSampleKineto);
  Put("config.json", R"({"layers": [1, 2]})");
  Put("list.json", "[1, 2]");
  Put("browser.json", R"({"traceEvents": [{"ph": "X", "cat": "paint", "ts": 1, "dur": 1}]})");
  Put("notes.txt", "hello");
  Put("empty.json", "");
  ASSERT_EQ(Shell(R"(gzip -k torch.json && "$0" export . -o merged.json)").exit_status, 0);
  EXPECT_THAT(Report({"."})["processes"], SizeIs(2));
  EXPECT_THAT(Report({twin, native})["processes"], SizeIs(1));
  EXPECT_EQ(Report({twin})["scopes"], Report({native})["scopes"]);
  fs::remove(native);
  EXPECT_THAT(Report({"."})["processes"], SizeIs(2));
}

TEST_F(Inputs, NoRankInAFolderGoesMissingWithoutAWord) {
  Put("rank0.nsys-rep", "unreadable");
  ExpectRefusal({"report", "."}, "nsys export --type sqlite ./rank0.nsys-rep");
  Put("rank1.json", kSampleKineto);
  EXPECT_THAT(sandbox_.Gpuscope({"report", "."}).err, HasSubstr("passed over ./rank0.nsys-rep"));
  fs::remove(sandbox_.folder() / "rank0.nsys-rep");
  Put("rank2.json.gz", "\x1F\x8B damaged");
  EXPECT_THAT(sandbox_.Gpuscope({"report", "."}).out,
              HasSubstr("rank2.json.gz: its gzip data is damaged"));
  ExpectRefusal({"report", "rank2.json.gz"}, "rank2.json.gz: its gzip data is damaged");
}

TEST_F(Inputs, AFolderWithoutTracesSaysWhatLiesBelowIt) {
  fs::create_directories(sandbox_.folder() / "logs/plugins/profile/today");
  Put("logs/plugins/profile/today/host.xplane.pb", "\x01");
  ExpectRefusal({"report", "logs"}, "today/host.xplane.pb: it is an XProf profile");
  fs::create_directories(sandbox_.folder() / "logs/run1");
  Put("logs/run1/rank0.json", kSampleKineto);
  ExpectRefusal({"report", "logs"}, "such as logs/run1");
  Put("logs/run1/memory.pickle", "\x80\x04 segments");
  EXPECT_EQ(Report({"logs/run1"})["complete"], true);
}

TEST_F(Inputs, NoGpuWorkIsSaidInEveryFormAndSurvivesAnExport) {
  TorchFile file;
  file.Event("cpu_op", "aten::mm", 0, 80);
  Put("cpu.json", file.Text());
  ASSERT_EQ(sandbox_.Gpuscope({"export", "cpu.json", "-o", "again.json"}).exit_status, 0);
  for (const std::string name : {"cpu.json", "again.json"}) {
    EXPECT_EQ(Report({name})["complete"], false);
    for (const Command& command :
         {Command{"report", name}, {"report", name, "--json"}, {"report", name, "--html", "-"}}) {
      const std::string out = sandbox_.Gpuscope(command).out;
      EXPECT_THAT(out, HasSubstr("the trace has no GPU work"));
      EXPECT_THAT(out, HasSubstr("ProfilerActivity.CUDA"));
      EXPECT_THAT(out, Not(HasSubstr("nothing found")));
    }
  }
}

TEST_F(Inputs, DroppedKernelsGiveNoFindingAndNoAllClear) {
  TorchFile file;
  for (int64_t i = 0; i < 40; ++i) {
    const int launch = file.Launch(200 * i);
    if (i < 10 || i >= 30) file.Kernel(launch, 200 * i + 6, 199);
  }
  Put("run.json", file.Text());
  EXPECT_THAT(Report({"run.json"})["findings"], SizeIs(0));
  const std::string text = sandbox_.Gpuscope({"report", "run.json"}).out;
  EXPECT_THAT(text, HasSubstr("gpu_records_missing (20)"));
  EXPECT_THAT(text, Not(HasSubstr("nothing found")));
}

TEST_F(Inputs, PipesAreReadLikeFilesEvenInTwoPasses) {
  Put("a.json", Steps(100));
  const auto kernels = [&](const std::string& script) {
    const Outcome run = Shell(script);
    EXPECT_EQ(run.err, "");
    return json::parse(run.out)["counts"]["kernel"];
  };
  EXPECT_EQ(kernels(R"(gzip < a.json | "$0" report --json -)"), 100);
  EXPECT_EQ(kernels(R"("$0" report --json --to 100us <(cat a.json) <(gzip < a.json))"), 20);
}

TEST_F(Inputs, FromAndToCountFromTheEarliestStart) {
  Put("early.json", Steps(100, 5000));
  Put("late.json", Steps(100, 5500));
  EXPECT_EQ(Report({"late.json", "--from", "200us", "--to", "0.5 ms"})["counts"]["kernel"], 30);
  EXPECT_EQ(Report({"late.json", "early.json", "--to", "600µs"})["counts"]["kernel"], 10 + 60);
  EXPECT_EQ(Report({".", "--from", "1.2ms"})["counts"]["kernel"], 30);
  EXPECT_EQ(Report({".", "--from", "0", "--to", "1h"}), Report({"."}));
  ExpectRefusal({"report", ".", "--from", "200"}, "--from 200: give a time");
  ExpectRefusal({"report", ".", "--to=-1s"}, "--to -1s: give a time");
  ExpectRefusal({"report", ".", "--from", "2ms", "--to", "1ms"},
                "--to 1ms is not after --from 2ms");
  ExpectRefusal({"report", ".", "--from", "2s"}, "past the end of the trace, which lasts 1.50 ms");
}

TEST_F(Inputs, FilesAreVisitedInOrderAndTheFirstBadOneIsNamed) {
  Command files;
  for (int i = 0; i < 12; ++i)
    Put(files.emplace_back(absl::StrCat(i)), Steps(i % 3 == 0 ? 2000 : 1));
  const json processes = Report(files)["processes"];
  ASSERT_THAT(processes, SizeIs(12));
  for (size_t i = 0; i < files.size(); ++i) EXPECT_EQ(processes[i]["file"], files[i]);
  // A pipe that nobody writes to does not hold the error up.
  ASSERT_EQ(mkfifo((sandbox_.folder() / "silent").c_str(), 0600), 0);
  ExpectRefusal({"report", "0", "absent", "silent", "also absent"},
                "gpuscope: absent: cannot open");
}

TEST_F(Inputs, ManyTracesNeedTheMemoryOfAFew) {
  if (kSanitized) GTEST_SKIP() << "sanitizers keep freed memory";
  // Each is mostly the name of an idle thread, which makes it large in memory and quick to load.
  Put("rank", absl::StrCat(R"([{"ph":"M","name":"thread_name","pid":9,"tid":8,"args":{"name":")",
                           std::string(512 << 10, 'x'), "\"}},", Steps(10).substr(1)));
  fs::create_directory(sandbox_.folder() / "job");
  for (int i = 0; i < 512; ++i) {
    fs::create_hard_link(sandbox_.folder() / "rank", sandbox_.folder() / absl::StrCat("job/", i));
  }
  // All of them would take 256 MiB.
  for (const Command& arguments :
       {Command{"report", "job"},
        Command{"export", "job", "--to", "1s", "--format", "perfetto", "-o", "/dev/null"}}) {
    Command command = arguments;
    command.insert(command.begin(), Built("bin/gpuscope"));
    const pid_t child = sandbox_.Start(command);
    // The peak of the process's own image: what wait4 reports starts from the size of this one.
    int64_t peak_kib = 0;
    for (siginfo_t ended{};
         waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0;
         usleep(2000)) {
      std::ifstream status(absl::StrCat("/proc/", child, "/status"));
      for (std::string word; status >> word;) {
        if (word == "VmHWM:") status >> peak_kib;
      }
    }
    EXPECT_EQ(sandbox_.Wait(child).exit_status, 0);
    EXPECT_GT(peak_kib, 0);
    EXPECT_LT(peak_kib, 128 << 10) << arguments[0];
  }
}

TEST_F(Inputs, ALongLoadShowsProgressOnATerminalAndWipesIt) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  ASSERT_TRUE(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
  const int held_open = open(ptsname(terminal), O_RDWR | O_NOCTTY | O_CLOEXEC);
  const std::string pipe = sandbox_.folder() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const pid_t child = sandbox_.Start(
      {"sh", "-c", R"(exec "$0" report pipe 2> "$1")", Built("bin/gpuscope"), ptsname(terminal)});
  std::string shown;
  const auto read_until = [&](const char* text) {
    char byte = 0;
    for (pollfd readable{terminal, POLLIN, 0}; !absl::EndsWith(shown, text) &&
                                               poll(&readable, 1, 60'000) == 1 &&
                                               read(terminal, &byte, 1) == 1;) {
      shown += byte;
    }
    return absl::EndsWith(shown, text);
  };
  EXPECT_TRUE(read_until("\rgpuscope: reading: 0 B")) << shown;
  WriteFile(pipe, kSampleKineto);
  EXPECT_TRUE(read_until("          \r")) << shown;
  EXPECT_EQ(sandbox_.Wait(child).exit_status, 0);
  close(held_open);
  close(terminal);
  // Elsewhere it stays silent, however long the load.
  Put("a.json", kSampleKineto);
  EXPECT_EQ(Shell(R"((sleep 1; cat a.json) | "$0" report -)").err, "");
}

}  // namespace
}  // namespace gpuscope::testing
