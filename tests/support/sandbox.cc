#include "support/sandbox.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tools/doctor/argv.h"
#include "tools/import/traces.h"

namespace gpuscope::testing {
namespace {

namespace fs = std::filesystem;

Command Scenario(const std::string& program, const std::string& name, Command arguments) {
  arguments.insert(arguments.begin(), {Built("tests/" + program), name});
  return arguments;
}

std::string ReadIfThere(const fs::path& path) {
  std::string text;
  std::getline(std::ifstream(path), text);
  return text;
}

// Says what each thread of the process and of its descendants was waiting in, and kills them.
std::string KillHungTree(pid_t root) {
  std::string account;
  for (std::vector<pid_t> pending{root}; !pending.empty();) {
    const pid_t pid = pending.back();
    pending.pop_back();
    std::error_code gone;
    for (const auto& task : fs::directory_iterator(absl::StrCat("/proc/", pid, "/task"), gone)) {
      absl::StrAppend(&account, task.path().string(), " ", ReadIfThere(task.path() / "comm"),
                      " in ", ReadIfThere(task.path() / "wchan"), ": ",
                      ReadIfThere(task.path() / "syscall"), "\n");
      std::istringstream children(ReadIfThere(task.path() / "children"));
      for (pid_t child = 0; children >> child;) pending.push_back(child);
    }
    std::ifstream maps(absl::StrCat("/proc/", pid, "/maps"));
    for (std::string line; std::getline(maps, line);) {
      if (absl::StrContains(line, " rw-p ") && absl::StrContains(line, "/"))
        absl::StrAppend(&account, line, "\n");
    }
    kill(pid, SIGKILL);
  }
  return account;
}

}  // namespace

// The test programs are in BUILD/tests.
std::string Built(const std::string& path) {
  return fs::canonical("/proc/self/exe").parent_path().parent_path() / path;
}

Environment OnSimulator(Environment settings, const std::string& cupti_release) {
  const bool is_default = cupti_release.empty() || cupti_release == "13.0";
  const std::string folder = Built(is_default ? "sim" : "sim/cupti-" + cupti_release);
  settings.emplace("LD_LIBRARY_PATH", folder);
  settings.emplace("GPUSCOPE_SIM_LOG", "../simulator.log");
  // A search would come upon the machine's real libcupti.so.13 first.
  if (absl::StartsWith(cupti_release, "12"))
    settings.emplace("GPUSCOPE_CUPTI", folder + "/libcupti.so.12");
  return settings;
}

Command HostScenario(const std::string& name, const Command& arguments) {
  return Scenario("host_scenarios", name, arguments);
}
Command PluginScenario(const std::string& name) {
  return {Built("tests/unlinked_scenarios"), name, Built("tests/libplugin.so")};
}

Command CudaScenario(const std::string& name, const Command& arguments) {
  return Scenario("cuda_scenarios", name, arguments);
}

Sandbox::Sandbox() {
  std::string pattern = fs::temp_directory_path() / "gpuscope-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  root_ = fs::canonical(pattern);
  folder_ = root_ / "run";
  fs::create_directory(folder_);
}

Sandbox::~Sandbox() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

pid_t Sandbox::Start(const Command& command, const Environment& settings) {
  Environment all = settings;
  all.emplace("PATH", "/usr/bin:/bin");
  // The library starts threads in a forked child, which the C library allows. NVTX's header orders
  // its start-up with volatile and barriers, which ThreadSanitizer cannot see.
  const std::string suppressions = root_ / "tsan_suppressions";
  if (runs_ == 0) WriteFile(suppressions, "race:nvtxInitOnce\n");
  all["TSAN_OPTIONS"] += " die_after_fork=0 atexit_sleep_ms=0 suppressions=" + suppressions;
  // Up to GCC 13, the leak check can misjudge a loaded library's thread-local block, and crash.
  all["ASAN_OPTIONS"] += " intercept_tls_get_addr=0";
  std::vector<std::string> variables;
  for (const auto& [name, value] : all) variables.push_back(absl::StrCat(name, "=", value));

  const std::string prefix = root_ / std::to_string(++runs_);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder_.c_str());
  posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, 1, (prefix + ".out").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  posix_spawn_file_actions_addopen(&actions, 2, (prefix + ".err").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  pid_t child = 0;
  const int error = posix_spawnp(&child, command[0].c_str(), &actions, nullptr,
                                 doctor::ToArgv(command).data(), doctor::ToArgv(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::runtime_error("cannot run " + command[0]);
  run_of_child_[child] = runs_;
  return child;
}

Outcome Sandbox::Wait(pid_t child) {
  int status = 0;
  // Short of CTest's own limit, which would leave no trace of where it hung.
  constexpr int kHungMs = 270'000;
  pollfd ended{static_cast<int>(syscall(SYS_pidfd_open, child, 0)), POLLIN, 0};
  if (ended.fd >= 0) {
    if (poll(&ended, 1, kHungMs) == 0)
      ADD_FAILURE() << "the program hung:\n" << KillHungTree(child);
    close(ended.fd);
  }
  waitpid(child, &status, 0);
  const std::string prefix = root_ / std::to_string(run_of_child_.at(child));
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, WIFSIGNALED(status) ? WTERMSIG(status) : 0,
          ReadFile(prefix + ".out"), ReadFile(prefix + ".err")};
}

Outcome Sandbox::Run(const Command& command, const Environment& settings) {
  return Wait(Start(command, settings));
}

Outcome Sandbox::Trace(const Command& command, Environment settings) {
  settings.emplace("GPUSCOPE", "1");
  Outcome outcome = Run(command, settings);
  EXPECT_EQ(outcome.exit_status, 0) << "signal " << outcome.signal << "\n" << outcome.err;
  return outcome;
}

Outcome Sandbox::Gpuscope(Command arguments, const Environment& settings) {
  arguments.insert(arguments.begin(), Built("bin/gpuscope"));
  return Run(arguments, settings);
}

std::vector<std::string> Sandbox::Files(const std::string& suffix) const {
  std::vector<std::string> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (absl::EndsWith(entry.path().string(), suffix)) files.push_back(entry.path());
  }
  absl::c_sort(files);
  return files;
}

std::vector<model::Trace> Sandbox::LoadTraces() const {
  std::vector<model::Trace> traces;
  for (const char* suffix : {".gpuscope.pb", ".gpuscope.crash"}) {
    for (const std::string& file : Files(suffix)) {
      absl::StatusOr<std::vector<model::Trace>> loaded = import::LoadTraces(file);
      if (!loaded.ok()) throw std::runtime_error(loaded.status().ToString());
      traces.push_back(std::move(loaded->at(0)));
    }
  }
  absl::c_sort(traces, [](const model::Trace& a, const model::Trace& b) {
    return std::pair(a.state.process().pid(), a.state.capture()) <
           std::pair(b.state.process().pid(), b.state.capture());
  });
  return traces;
}

model::Trace Sandbox::LoadOnlyTrace() const {
  std::vector<model::Trace> traces = LoadTraces();
  if (traces.size() != 1) throw std::runtime_error(absl::StrCat(traces.size(), " traces, not one"));
  return std::move(traces[0]);
}

nlohmann::json Sandbox::Report(const std::string& trace) {
  const Outcome outcome = Gpuscope({"report", "--json", trace});
  if (outcome.exit_status != 0) throw std::runtime_error(outcome.err);
  return nlohmann::json::parse(outcome.out);
}

std::vector<nlohmann::json> Sandbox::SimulatorLog() const {
  std::vector<nlohmann::json> log;
  for (const std::string& line : Lines(ReadFile(root_ / "simulator.log"))) {
    log.push_back(nlohmann::json::parse(line));
  }
  return log;
}

std::string ReadFile(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

void WriteFile(const std::string& path, const std::string& bytes) {
  if (!(std::ofstream(path, std::ios::binary) << bytes))
    throw std::runtime_error("cannot write " + path);
}

nlohmann::json ReadJson(const std::string& path) { return nlohmann::json::parse(ReadFile(path)); }

std::vector<std::string> Lines(const std::string& text) {
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

}  // namespace gpuscope::testing
