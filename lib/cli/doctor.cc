#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/scratch.h"
#include "doctor/child.h"
#include "doctor/machine.h"
#include "doctor/output.h"
#include "doctor/overhead.h"
#include "doctor/questions.h"
#include "doctor/self_test.h"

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

// Prints each result as it comes, since the whole can take minutes.
class Examination {
 public:
  Examination(const DoctorOptions& options, doctor::Prober prober)
      : options_(options), prober_(std::move(prober)) {}

  int Run() {
    const doctor::Machine machine = doctor::InspectMachine(prober_);
    const int device_count = static_cast<int>(machine.devices.size());
    Add(machine.checks);
    const absl::Status blocker = Blocker();
    if (blocker.ok()) Add(doctor::RunSelfTest(prober_, device_count));

    // A failed self-test is when the answers help most.
    Json answers = options_.json ? doctor::AnswerQuestions(prober_, device_count, blocker) : Json();
    if (options_.json || options_.overhead)
      answers["overhead"] =
          blocker.ok() ? MeasureOverhead() : doctor::NotAnswered(blocker.message());

    const bool passed = !doctor::AnyFailed(checks_);
    const bool kept = !options_.output_folder.empty();
    Say(passed ? "\ngpuscope works on this machine.\n" : "\ngpuscope has a problem here.\n");
    if (kept) Say(absl::StrCat("The traces are in ", base::TerminalSafe(prober_.folder), "\n"));
    if (options_.json && interrupted_by == 0) {
      const Json all = {{"schema", kSchema},
                        {"version", GPUSCOPE_VERSION},
                        {"ok", passed},
                        {"driver", machine.driver},
                        {"cupti", machine.cupti},
                        {"devices", machine.devices},
                        {"checks", doctor::ChecksJson(checks_)},
                        {"traces", kept ? Json(prober_.folder) : Json()},
                        {"questions", answers}};
      const int status = Print(all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
      if (status != 0) return status;
    }
    return passed ? 0 : kExitSelfTestFailed;
  }

 private:
  void Say(absl::string_view text) const {
    if (interrupted_by == 0) base::WriteAll(options_.json ? STDERR_FILENO : STDOUT_FILENO, text);
  }

  void Add(const doctor::Checks& checks) {
    Say(doctor::ChecksText(checks));
    checks_.insert(checks_.end(), checks.begin(), checks.end());
  }

  absl::Status Blocker() const {
    if (!doctor::AnyFailed(checks_)) return absl::OkStatus();
    return absl::FailedPreconditionError(checks_.back().detail);
  }

  Json MeasureOverhead() {
    if (options_.rounds == 0) return doctor::NotAnswered("--rounds is 0");
    Say(absl::StrCat("\nMeasuring the overhead in ", options_.rounds, " rounds...\n"));
    const auto rows = doctor::MeasureOverhead(prober_, options_.rounds, options_.loop_ms);
    if (!rows.ok()) {
      Add({doctor::Failed("overhead", std::string(rows.status().message()), doctor::kReportIt)});
      return doctor::NotAnswered(rows.status().message());
    }
    Say(doctor::OverheadText(*rows));
    return {
        {"answered", true}, {"loop_ms", options_.loop_ms}, {"rows", doctor::OverheadJson(*rows)}};
  }

  const DoctorOptions& options_;
  const doctor::Prober prober_;
  doctor::Checks checks_;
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
