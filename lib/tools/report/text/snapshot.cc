// The top of the report on a snapshot: why it was saved, and what was wrong.
#include <cstdlib>

#include "absl/algorithm/container.h"
#include "tools/report/kernel_names.h"
#include "tools/report/text/parts.h"
#include "tools/report/text/sections.h"

namespace gpuscope::report {
namespace {

using absl::StrCat;
using analysis::HungThread;
using analysis::OpenScope;
using analysis::PartChange;
using analysis::PartKind;
using analysis::SlowRun;
using analysis::SnapshotSummary;
using analysis::UnfinishedLaunch;
using base::FormatDuration;

constexpr size_t kMaxSnapshots = 4;
constexpr size_t kMaxParts = 4;
constexpr size_t kMaxThreads = 8;
constexpr size_t kMaxLaunches = 3;
constexpr size_t kNameColumns = 48;

std::string Name(const std::string& name) { return Shortened(name, kNameColumns); }

std::string WhyItFired(const pb::Snapshot& trigger) {
  const std::string reason = Shortened(trigger.reason(), 2 * kNameColumns);
  const std::string rule = reason.empty() ? "" : StrCat(" (", reason, ")");
  const std::string limit = FormatDuration(trigger.limit_ns());
  switch (trigger.trigger()) {
    case pb::Snapshot::BUDGET:
    case pb::Snapshot::OUTLIER:
      return StrCat(Name(trigger.scope()), " took ", FormatDuration(trigger.scope_duration_ns()),
                    ", over its limit of ", limit, rule);
    case pb::Snapshot::HANG:
      return StrCat("a hang; ",
                    trigger.scope().empty() ? "GPU work stayed unfinished"
                                            : Name(trigger.scope()) + " made no progress",
                    " for over ", limit, rule);
    case pb::Snapshot::SLOW_STEP:
      return StrCat("a step took ", FormatDuration(trigger.scope_duration_ns()),
                    ", where its load accounts for ", FormatDuration(trigger.expected_ns()), rule);
    case pb::Snapshot::CRASH:
      return "a crash; the process died, or ended without running its exit handlers";
    case pb::Snapshot::SIGNAL:
      return "a signal asked for it" + rule;
    default:
      return "the program asked for it" + rule;
  }
}

std::string ReachText(const SnapshotSummary& snapshot) {
  const pb::Snapshot& trigger = snapshot.trigger;
  const bool is_short = snapshot.reach_ns < trigger.window_ns() / 100 * 99;
  return StrCat(
      "  It reaches back ", FormatDuration(snapshot.reach_ns),
      is_short ? StrCat(" of the ", FormatDuration(trigger.window_ns()), " asked for") : "", "; ",
      trigger.suppressed() == 0 ? "no" : StrCat(trigger.suppressed()),
      trigger.suppressed() == 1 ? " trigger was" : " triggers were", " suppressed before it.");
}

// "model.cu:41", or what is known of the place.
std::string BriefLine(const std::vector<model::SourceLine>& stack) {
  if (stack.empty()) return "";
  const model::SourceLine& place = stack[0];
  if (place.file.empty()) return model::PlaceName(place);
  return StrCat(place.file.substr(place.file.rfind('/') + 1), ":", place.line);
}

std::string PrefixIfAny(absl::string_view word, const std::string& text) {
  return text.empty() ? "" : StrCat(word, text);
}

std::string PartName(const PartChange& part) {
  const std::string gpu = part.ns == 0 ? "" : part.GpuWasIdle() ? ", GPU idle" : ", GPU busy";
  switch (part.kind) {
    case PartKind::kOperation:
      return StrCat("waiting for ", Name(BriefKernelName(part.name)),
                    PrefixIfAny(" in ", part.scope));
    case PartKind::kCall:
      return StrCat(part.name, PrefixIfAny(" at ", BriefLine(part.stack)), gpu);
    default:
      return StrCat("host code", PrefixIfAny(" in ", part.scope), gpu);
  }
}

Cells Figures(std::string name, int64_t ns, int64_t typical_ns, bool compared) {
  const auto time = [](int64_t amount_ns) {
    return amount_ns == 0 ? "-" : FormatDuration(amount_ns);
  };
  if (!compared) return {std::move(name), time(ns)};
  return {std::move(name), time(ns), time(typical_ns),
          StrCat(ns < typical_ns ? "-" : "+", FormatDuration(std::abs(ns - typical_ns)))};
}

std::string SlowRunTitle(const SlowRun& run, const pb::Snapshot& trigger) {
  if (trigger.trigger() == pb::Snapshot::SLOW_STEP)
    return StrCat("The slow step, against ", run.compared, " of about its load");
  return StrCat(trigger.scope().empty() ? "The slowest run of \"" : "The slow run of \"",
                Name(base::TerminalSafe(run.scope)), "\"",
                run.compared > 0 ? StrCat(", against ", run.compared, " around it")
                                 : "; there is no other to compare with");
}

std::string SlowRunText(const SlowRun& run, const std::string& title) {
  const bool compared = run.compared > 0;
  TextTable table(compared ? Cells{title, "this run", "typical", "change"}
                           : Cells{title, "this run"});
  int64_t rest_ns = run.ns;
  int64_t typical_rest_ns = run.typical_ns;
  for (size_t i = 0; i < std::min(run.parts.size(), kMaxParts); ++i) {
    const PartChange& part = run.parts[i];
    // Parts that grew by at most 2% as much as the first go into "the rest".
    if (i > 0 && part.delta_ns() <= run.parts[0].delta_ns() / 50) break;
    table.AddRow(Figures(PartName(part), part.ns, part.typical_ns, compared));
    rest_ns -= std::min(rest_ns, part.ns);
    typical_rest_ns -= std::min(typical_rest_ns, part.typical_ns);
  }
  if (rest_ns > 0 || typical_rest_ns > 0) {
    table.AddRow(Figures("the rest", rest_ns, typical_rest_ns, compared));
  }
  table.AddRow(
      Figures(run.whole ? "total" : "total within the trace", run.ns, run.typical_ns, compared));
  return "\n" + table.Render();
}

std::string OpenFor(const OpenScope& scope) {
  return StrCat(scope.began_earlier ? "over " : "", FormatDuration(scope.open_ns));
}

std::string ThreadText(const HungThread& thread) {
  std::vector<OpenScope> nested, ranges;
  for (const OpenScope& scope : thread.scopes) (scope.is_range ? ranges : nested).push_back(scope);
  std::string text = StrCat("  ", thread.thread, PrefixIfAny(" ", Name(thread.name)), ":");
  if (!nested.empty()) {
    absl::StrAppend(&text, " in ", Shortened(thread.scope, 2 * kNameColumns), " for ",
                    OpenFor(nested.back()), ";");
  }
  if (!ranges.empty()) {
    absl::StrAppend(&text, " range ", Name(ranges[0].name), " open for ", OpenFor(ranges[0]),
                    ranges.size() > 1 ? StrCat(", and ", ranges.size() - 1, " more") : "", ";");
  }
  absl::StrAppend(&text, thread.call.empty()
                             ? " in no blocking CUDA call"
                             : StrCat(" blocked in ", Name(thread.call), " for ",
                                      FormatDuration(thread.blocked_ns),
                                      PrefixIfAny(" at ", BriefLine(thread.stack))));
  return Wrapped(text, 4);
}

std::string LaunchText(const UnfinishedLaunch& launch) {
  std::string text =
      StrCat("  ", launch.name.empty() ? "(name unavailable)" : Name(BriefKernelName(launch.name)));
  if (launch.device) absl::StrAppend(&text, " on GPU ", *launch.device);
  if (launch.stream) absl::StrAppend(&text, ", stream ", *launch.stream);
  absl::StrAppend(&text, ": ",
                  launch.age_ns ? StrCat(Name(launch.call), " ", FormatDuration(*launch.age_ns),
                                         " earlier", PrefixIfAny(", in ", Name(launch.scope)))
                                : "its launch is not in the trace");
  return Wrapped(text, 4);
}

template <class Row>
std::string ListSection(const char* title, const std::vector<Row>& rows, size_t max_rows,
                        std::string (*describe)(const Row&)) {
  if (rows.empty()) return "";
  std::string text = SectionHeading(title);
  for (size_t i = 0; i < std::min(rows.size(), max_rows); ++i) text += describe(rows[i]);
  return text + MoreRowsNote(rows.size(), max_rows);
}

std::string HangText(const analysis::Hang& hang, pb::Snapshot::ForcedFlush flush) {
  std::string text =
      ListSection("Threads", hang.threads, kMaxThreads, ThreadText) +
      ListSection("Launches that never finished", hang.launches, kMaxLaunches, LaunchText);
  if (flush == pb::Snapshot::BLOCKED) {
    text +=
        "\nThe kernel's name is unavailable: CUPTI holds back running work, and a forced flush did "
        "not return.\nLaunches, and work that did finish, may be held back with it.\n";
  }
  return text;
}

// Of many launches, the oldest may be what ran at the end, and the newest is where the host was.
std::string CrashText(const analysis::Hang& end) {
  constexpr size_t kOldest = 4;
  constexpr size_t kNewest = 2;
  std::string text = end.threads.empty()
                         ? "\nNo thread was in a scope or in a blocking CUDA call.\n"
                         : ListSection("Threads", end.threads, kMaxThreads, ThreadText);
  const size_t count = end.launches.size();
  if (count == 0) return text + "\nNo GPU work is known to have been in flight.\n";
  text += SectionHeading("GPU work in flight: launched, and not seen to finish");
  for (size_t i = 0; i < count; ++i) {
    if (i == kOldest && count > kOldest + kNewest) {
      absl::StrAppend(&text, "  (", count - kOldest - kNewest, " more)\n");
      i = count - kNewest;
    }
    text += LaunchText(end.launches[i]);
  }
  return text;
}

}  // namespace

std::string SnapshotText(const std::vector<SnapshotSummary>& snapshots, size_t traces) {
  const auto title = [&](const SnapshotSummary& snapshot) {
    return Wrapped(StrCat(traces > 1 ? StrCat("[", snapshot.process, "] ") : "",
                          "Snapshot: ", WhyItFired(snapshot.trigger)),
                   4);
  };
  if (snapshots.empty()) return "";
  const SnapshotSummary& first = snapshots.front();
  std::string text = Painted(Tone::kHeading, title(first)) + Wrapped(ReachText(first), 4);
  if (first.slow_run)
    text += SlowRunText(*first.slow_run, SlowRunTitle(*first.slow_run, first.trigger));
  if (first.hang) {
    text += first.is_crash() ? CrashText(*first.hang)
                             : HangText(*first.hang, first.trigger.forced_flush());
  }
  for (size_t i = 1; i < std::min(snapshots.size(), kMaxSnapshots); ++i) {
    const SnapshotSummary& before = snapshots[i - 1];
    if ((i == 1 && (before.slow_run || before.hang)) || before.is_crash()) text += '\n';
    text += title(snapshots[i]);
    const std::optional<analysis::Hang>& end = snapshots[i].hang;
    if (snapshots[i].is_crash() && end) text += CrashText(*end);
  }
  return StrCat(text, MoreRowsNote(snapshots.size(), kMaxSnapshots), "\n");
}

}  // namespace gpuscope::report
