// The command `gpuscope doctor`, which checks the machine, runs the self-test and measures
// overhead.
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/text.h"
#include "tools/cli/cleanup.h"
#include "tools/cli/commands.h"
#include "tools/doctor/child.h"
#include "tools/doctor/machine.h"
#include "tools/doctor/output.h"
#include "tools/doctor/overhead.h"
#include "tools/doctor/questions.h"
#include "tools/doctor/self_test.h"

namespace gpuscope::cli {
namespace {

using doctor::Json;

constexpr int kExitSelfTestFailed = 1;
constexpr int kJsonSchemaVersion = 1;

std::atomic<int> interrupted_by{0};

// A signal handler cannot safely remove the temporary folder. So it only cancels the child
// processes: the remaining steps then fail at once and print nothing, and Doctor cleans up.
void HandleInterruption(int signal) {
  interrupted_by = signal;
  doctor::CancelChildren();
}

// A new folder each time, so that no earlier trace is taken for this run's.
absl::StatusOr<std::string> MakeRunFolder(const std::string& output_folder) {
  const std::string parent =
      base::AbsolutePath(output_folder.empty() ? TemporaryFolder() : output_folder);
  if (absl::Status status = base::CreateFolders(parent); !status.ok()) return status;
  std::string folder = parent + "/gpuscope-doctor-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return base::ErrnoError("cannot write to " + parent);
  return folder;
}

// Prints and saves each result as it comes, since a full run can take minutes. Results after an
// interruption are dropped, because they only show that the probe was cancelled.
class DoctorRun {
 public:
  DoctorRun(const DoctorOptions& options, doctor::ProbeRunner runner)
      : options_(options), runner_(std::move(runner)) {}

  int Run() {
    machine_ = doctor::InspectMachine(runner_);
    const int device_count = static_cast<int>(machine_.devices.size());
    AddChecks(machine_.checks);
    const absl::Status machine_status = MachineStatus();
    if (machine_status.ok()) AddChecks(doctor::RunSelfTest(runner_, device_count));

    // The questions are asked even after a failed self-test, when their answers help most.
    if (options_.json) {
      doctor::AnswerQuestions(
          runner_, device_count, machine_status,
          [this](const char* question, const Json& answer) { AddAnswer(question, answer); });
    }
    if (!machine_status.ok()) {
      AddAnswer("overhead", doctor::NotAnswered(machine_status.message()));
    } else if (options_.json || options_.overhead) {
      MeasureOverhead();
    }

    complete_ = interrupted_by == 0;
    Save();
    PrintText(Passed() ? "\ngpuscope works on this machine.\n"
                       : "\ngpuscope has a problem here.\n");
    if (KeepsFolder())
      PrintText(absl::StrCat("The traces are in ", base::TerminalSafe(runner_.folder), "\n"));
    if (const int status = options_.json ? Print(JsonText()) : 0; status != 0) return status;
    return Passed() ? 0 : kExitSelfTestFailed;
  }

 private:
  bool Passed() const { return complete_ && !doctor::AnyFailed(checks_); }
  bool KeepsFolder() const { return !options_.output_folder.empty(); }

  void PrintText(absl::string_view text) const {
    if (interrupted_by == 0) base::WriteAll(options_.json ? STDERR_FILENO : STDOUT_FILENO, text);
  }

  void AddChecks(const doctor::Checks& checks) {
    if (interrupted_by != 0) return;
    checks_.insert(checks_.end(), checks.begin(), checks.end());
    Save();
    PrintText(doctor::ChecksText(checks));
  }

  void AddAnswer(const char* question, const Json& answer) {
    if (interrupted_by != 0) return;
    answers_[question] = answer;
    Save();
  }

  std::string JsonText() const {
    const Json all = {{"schema", kJsonSchemaVersion},
                      {"version", GPUSCOPE_VERSION},
                      {"ok", Passed()},
                      {"complete", complete_},
                      {"driver", machine_.driver},
                      {"cupti", machine_.cupti},
                      {"devices", machine_.devices},
                      {"checks", doctor::ChecksJson(checks_)},
                      {"traces", KeepsFolder() ? Json(runner_.folder) : Json()},
                      {"questions", answers_}};
    return all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  }

  // Writes a temporary file and renames it, so that doctor.json is valid even if the doctor is
  // killed.
  void Save() {
    if (!options_.json || !KeepsFolder()) return;
    const std::string path = runner_.folder + "/doctor.json";
    const std::string partial = path + ".partial";
    std::ofstream file(partial);
    file << JsonText();
    file.close();
    if (file && std::rename(partial.c_str(), path.c_str()) == 0) return;
    if (!std::exchange(save_failed_, true))
      PrintText(absl::StrCat("gpuscope: cannot write ", base::TerminalSafe(path), "\n"));
  }

  absl::Status MachineStatus() const {
    if (!doctor::AnyFailed(machine_.checks)) return absl::OkStatus();
    return absl::FailedPreconditionError(machine_.checks.back().detail);
  }

  void MeasureOverhead() {
    if (options_.rounds == 0) return AddAnswer("overhead", doctor::NotAnswered("--rounds is 0"));
    PrintText(absl::StrCat("\nMeasuring the overhead in ", options_.rounds, " rounds...\n"));
    const doctor::Overhead overhead = doctor::MeasureOverhead(
        runner_, options_.rounds, options_.loop_ms, [this](const doctor::Overhead& so_far) {
          AddAnswer("overhead", doctor::OverheadJson(so_far, options_.loop_ms));
        });
    if (!overhead.rows.empty()) PrintText(doctor::OverheadText(overhead.rows));
    for (const auto& [mode, why] : overhead.failures)
      AddChecks({doctor::Failed("overhead", absl::StrCat("in mode ", mode, ": ", why),
                                doctor::kReportBugRemedy)});
  }

  const DoctorOptions& options_;
  const doctor::ProbeRunner runner_;
  doctor::Machine machine_;
  doctor::Checks checks_;
  Json answers_ = Json::object();
  bool complete_ = false;
  bool save_failed_ = false;
};

}  // namespace

int Doctor(const DoctorOptions& options) {
  if (options.rounds == 1 || (options.rounds == 0 && options.overhead))
    return Fail(absl::InvalidArgumentError("--rounds: an interval takes at least 2 rounds"));
  OnInterruption(HandleInterruption);
  const absl::StatusOr<std::string> folder = MakeRunFolder(options.output_folder);
  if (!folder.ok()) return Fail(folder.status());
  const absl::Cleanup remove_folder = [&] {
    std::error_code ignored;
    if (options.output_folder.empty()) std::filesystem::remove_all(*folder, ignored);
    if (interrupted_by != 0) DieOfSignal(interrupted_by);
  };
  // The library's path is not checked here: without the library the probe cannot start, and the
  // check "install" reports that with a remedy.
  return DoctorRun(options, {LibraryPath(), *folder, options.timeout_s * base::kSecondNs}).Run();
}

}  // namespace gpuscope::cli
