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
#include "tools/cli/commands.h"
#include "tools/cli/scratch.h"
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
constexpr int kSchema = 1;

std::atomic<int> interrupted_by{0};

// No handler can remove a folder. The examination runs to its end instead, silently and at once.
void Interrupt(int signal) {
  interrupted_by = signal;
  doctor::CancelChildren();
}

// A new folder each time, so that no earlier trace is taken for this run's.
absl::StatusOr<std::string> MakeFolder(const std::string& kept_in) {
  const std::string parent = base::AbsolutePath(kept_in.empty() ? TemporaryFolder() : kept_in);
  if (absl::Status status = base::CreateFolders(parent); !status.ok()) return status;
  std::string folder = parent + "/gpuscope-doctor-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return base::ErrnoError("cannot write to " + parent);
  return folder;
}

// Prints and saves each result as it comes, since the whole can take minutes. What comes after an
// interruption is only its echo, and is dropped.
class Examination {
 public:
  Examination(const DoctorOptions& options, doctor::Prober prober)
      : options_(options), prober_(std::move(prober)) {}

  int Run() {
    machine_ = doctor::InspectMachine(prober_);
    const int device_count = static_cast<int>(machine_.devices.size());
    Add(machine_.checks);
    const absl::Status blocker = Blocker();
    if (blocker.ok()) Add(doctor::RunSelfTest(prober_, device_count));

    // A failed self-test is when the answers help most.
    if (options_.json) {
      doctor::AnswerQuestions(
          prober_, device_count, blocker,
          [this](const char* question, const Json& answer) { Answer(question, answer); });
    }
    if (!blocker.ok()) {
      Answer("overhead", doctor::NotAnswered(blocker.message()));
    } else if (options_.json || options_.overhead) {
      MeasureOverhead();
    }

    complete_ = interrupted_by == 0;
    Save();
    Say(Passed() ? "\ngpuscope works on this machine.\n" : "\ngpuscope has a problem here.\n");
    if (KeepsFolder())
      Say(absl::StrCat("The traces are in ", base::TerminalSafe(prober_.folder), "\n"));
    if (const int status = options_.json ? Print(JsonText()) : 0; status != 0) return status;
    return Passed() ? 0 : kExitSelfTestFailed;
  }

 private:
  bool Passed() const { return complete_ && !doctor::AnyFailed(checks_); }
  bool KeepsFolder() const { return !options_.output_folder.empty(); }

  void Say(absl::string_view text) const {
    if (interrupted_by == 0) base::WriteAll(options_.json ? STDERR_FILENO : STDOUT_FILENO, text);
  }

  void Add(const doctor::Checks& checks) {
    if (interrupted_by != 0) return;
    checks_.insert(checks_.end(), checks.begin(), checks.end());
    Save();
    Say(doctor::ChecksText(checks));
  }

  void Answer(const char* question, const Json& answer) {
    if (interrupted_by != 0) return;
    answers_[question] = answer;
    Save();
  }

  std::string JsonText() const {
    const Json all = {{"schema", kSchema},
                      {"version", GPUSCOPE_VERSION},
                      {"ok", Passed()},
                      {"complete", complete_},
                      {"driver", machine_.driver},
                      {"cupti", machine_.cupti},
                      {"devices", machine_.devices},
                      {"checks", doctor::ChecksJson(checks_)},
                      {"traces", KeepsFolder() ? Json(prober_.folder) : Json()},
                      {"questions", answers_}};
    return all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
  }

  // Renamed into place, so that it is whole whenever the doctor is killed.
  void Save() {
    if (!options_.json || !KeepsFolder()) return;
    const std::string path = prober_.folder + "/doctor.json";
    const std::string partial = path + ".partial";
    std::ofstream file(partial);
    file << JsonText();
    file.close();
    if (file && std::rename(partial.c_str(), path.c_str()) == 0) return;
    if (!std::exchange(save_failed_, true))
      Say(absl::StrCat("gpuscope: cannot write ", base::TerminalSafe(path), "\n"));
  }

  absl::Status Blocker() const {
    if (!doctor::AnyFailed(machine_.checks)) return absl::OkStatus();
    return absl::FailedPreconditionError(machine_.checks.back().detail);
  }

  void MeasureOverhead() {
    if (options_.rounds == 0) return Answer("overhead", doctor::NotAnswered("--rounds is 0"));
    Say(absl::StrCat("\nMeasuring the overhead in ", options_.rounds, " rounds...\n"));
    const doctor::Overhead overhead = doctor::MeasureOverhead(
        prober_, options_.rounds, options_.loop_ms, [this](const doctor::Overhead& so_far) {
          Answer("overhead", doctor::OverheadJson(so_far, options_.loop_ms));
        });
    if (!overhead.rows.empty()) Say(doctor::OverheadText(overhead.rows));
    for (const auto& [mode, why] : overhead.failures)
      Add({doctor::Failed("overhead", absl::StrCat("in mode ", mode, ": ", why),
                          doctor::kReportIt)});
  }

  const DoctorOptions& options_;
  const doctor::Prober prober_;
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
  OnInterruption(Interrupt);
  const absl::StatusOr<std::string> folder = MakeFolder(options.output_folder);
  if (!folder.ok()) return Fail(folder.status());
  const absl::Cleanup remove_folder = [&] {
    std::error_code ignored;
    if (options.output_folder.empty()) std::filesystem::remove_all(*folder, ignored);
    if (interrupted_by != 0) DieOf(interrupted_by);
  };
  // If it is missing the probe cannot start, and that is reported with its remedy.
  return Examination(options, {LibraryPath(), *folder, options.timeout_s * base::kSecondNs}).Run();
}

}  // namespace gpuscope::cli
