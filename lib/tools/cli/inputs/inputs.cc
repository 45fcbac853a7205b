#include "tools/cli/inputs/inputs.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "core/base/notice.h"
#include "core/model/times.h"
#include "tools/cli/inputs/time_range.h"
#include "tools/import/cut.h"
#include "tools/import/folders.h"

namespace gpuscope::cli {
namespace {

using Traces = std::vector<model::Trace>;

// The result of the first pass over the files. Both the clock offsets and the start of the window
// depend on all traces, so they must be known before any trace is visited.
struct FirstPass {
  std::vector<collectives::ClockOffset> offsets;  // by trace
  std::vector<format::Interval> extents;          // by trace, before its offset is applied
  std::vector<size_t> trace_counts;               // by file
  std::vector<std::optional<Traces>> cached;      // by file: set if it need not be read again
  UnreadableFiles unreadable;
};

void NoticeUnreadable(const UnreadableFiles& files) {
  for (const auto& [file, error] : files)
    base::Notice(absl::StrCat("passed over ", file, ": ", error));
}

format::Interval ExtentOf(const model::Trace& trace) {
  const int64_t start_ns = trace.state.start_ns();
  // GPU work can outlast the capture.
  const int64_t end_ns =
      std::max({start_ns, trace.state.until_ns(),
                model::ExtentOf(trace.records).value_or(format::Interval()).end_ns()});
  return {start_ns, end_ns - start_ns};
}

// With `skim`, skips the chunks that do not affect a trace's extent.
absl::StatusOr<FirstPass> RunFirstPass(const InputFiles& inputs, bool align, bool skim) {
  const std::vector<import::TraceFile>& files = inputs.files();
  constexpr size_t kMaxCachedBytes = size_t{32} << 20;
  FirstPass first_pass;
  first_pass.trace_counts.resize(files.size());
  first_pass.cached.resize(files.size());
  collectives::ClockAligner aligner;
  size_t bytes = 0;
  std::vector<import::PartialRead> partial_reads(skim ? files.size() : 0, {{0, 0}});
  const auto add_file = [&](size_t file, Traces&& traces) {
    for (const model::Trace& trace : traces) {
      if (align) aligner.Add(trace);
      first_pass.extents.push_back(ExtentOf(trace));
      bytes += trace.records.MemoryBytes();
    }
    first_pass.trace_counts[file] = traces.size();
    const bool is_whole = !skim || partial_reads[file].chunks_skipped == 0;
    if (is_whole && (IsPipe(files[file].path) || files.size() == 1 || bytes <= kMaxCachedBytes)) {
      first_pass.cached[file] = std::move(traces);
    }
    return absl::OkStatus();
  };
  absl::StatusOr<UnreadableFiles> unreadable =
      inputs.Load(files, add_file, absl::MakeSpan(partial_reads));
  if (!unreadable.ok()) return unreadable.status();
  first_pass.unreadable = *std::move(unreadable);
  // Aligning several clocks needs all the collectives, so the skipped chunks must be read after
  // all.
  if (skim && aligner.HasSeveralClocks() &&
      absl::c_any_of(partial_reads,
                     [](const auto& partial_read) { return partial_read.chunks_skipped > 0; })) {
    return RunFirstPass(inputs, align, /*skim=*/false);
  }
  first_pass.offsets = aligner.Finish();
  first_pass.offsets.resize(first_pass.extents.size());
  return first_pass;
}

absl::StatusOr<model::Window> WindowOf(const TimeRange& range, const FirstPass& first_pass) {
  int64_t start_ns = format::kMaxTimeNs;
  int64_t end_ns = 0;
  for (size_t i = 0; i < first_pass.extents.size(); ++i) {
    const int64_t offset_ns = first_pass.offsets[i].offset_ns;
    start_ns = std::min(start_ns, model::ShiftedTime(first_pass.extents[i].start_ns, offset_ns));
    end_ns = std::max(end_ns, model::ShiftedTime(first_pass.extents[i].end_ns(), offset_ns));
  }
  return range.ToWindow({start_ns, end_ns - start_ns});
}

// Converts a window on the common clock to the clock of a trace that is yet to be shifted by
// `offset_ns`. An unbounded end stays unbounded.
model::Window WindowOnTraceClock(model::Window window, int64_t offset_ns) {
  const auto moved_back = [&](int64_t time_ns) {
    if (time_ns == 0 || time_ns >= format::kMaxTimeNs) return time_ns;
    return model::ShiftedTime(time_ns, -offset_ns);
  };
  const int64_t from_ns = moved_back(window.from_ns);
  return {from_ns, std::max(moved_back(window.to_ns), from_ns + 1)};
}

// Visits the traces in order. Uses those that the first pass kept, and loads the others again.
class SecondPass {
 public:
  SecondPass(const InputFiles& inputs, FirstPass first_pass, std::optional<model::Window> window,
             const AlignedVisitor& visit, const TraceVisitor& visit_snapshot)
      : inputs_(inputs),
        files_(inputs.files()),
        first_pass_(std::move(first_pass)),
        window_(window),
        visit_(visit),
        visit_snapshot_(visit_snapshot) {}

  absl::Status Run() {
    std::vector<import::TraceFile> to_reload;
    std::vector<size_t> positions;
    std::vector<import::PartialRead> partial_reads;
    for (size_t file = 0, trace = 0; file < files_.size();
         trace += first_pass_.trace_counts[file++]) {
      if (first_pass_.cached[file] || first_pass_.trace_counts[file] == 0) continue;
      to_reload.push_back({files_[file].path});
      positions.push_back(file);
      if (window_)
        partial_reads.push_back(
            {WindowOnTraceClock(*window_, first_pass_.offsets[trace].offset_ns)});
    }
    const auto visit = [&](size_t i, Traces&& traces) {
      const absl::Status earlier = VisitCachedBefore(positions[i]);
      return earlier.ok() ? VisitFile(positions[i], std::move(traces)) : earlier;
    };
    const absl::Status status =
        inputs_.Load(to_reload, visit, absl::MakeSpan(partial_reads)).status();
    return status.ok() ? VisitCachedBefore(files_.size()) : status;
  }

 private:
  absl::Status VisitCachedBefore(size_t end) {
    absl::Status status;
    for (; status.ok() && next_file_ < end; ++next_file_) {
      if (std::optional<Traces>& cached = first_pass_.cached[next_file_]) {
        status = VisitFile(next_file_, *std::move(cached));
      }
    }
    return status;
  }

  absl::Status VisitFile(size_t file, Traces traces) {
    const std::string& path = files_[file].path;
    if (traces.size() != first_pass_.trace_counts[file]) {
      return absl::AbortedError(path + ": it changed while it was being read");
    }
    if (visit_snapshot_) {
      absl::Status status =
          inputs_.ForEachSnapshotOf(path, [&](const std::string& part, model::Trace&& trace) {
            if (window_) import::CutTrace(trace, *window_);
            visit_snapshot_(part, std::move(trace));
          });
      if (!status.ok()) return status;
    }
    for (model::Trace& trace : traces) {
      const collectives::ClockOffset& offset = first_pass_.offsets[next_trace_++];
      collectives::ShiftTrace(trace, offset.offset_ns);
      if (window_) import::CutTrace(trace, *window_);
      absl::Status status = visit_(
          {path, offset, first_pass_.offsets.size(), first_pass_.unreadable}, std::move(trace));
      if (!status.ok()) return status;
    }
    return absl::OkStatus();
  }

  const InputFiles& inputs_;
  const std::vector<import::TraceFile>& files_;
  FirstPass first_pass_;
  const std::optional<model::Window> window_;
  const AlignedVisitor& visit_;
  const TraceVisitor& visit_snapshot_;
  size_t next_file_ = 0;
  size_t next_trace_ = 0;
};

absl::StatusOr<UnreadableFiles> VisitInTwoPasses(const InputOptions& options, bool align,
                                                 const AlignedVisitor& visit,
                                                 const TraceVisitor& visit_snapshot) {
  const absl::StatusOr<TimeRange> range = TimeRange::Parse(options.from, options.to);
  if (!range.ok()) return range.status();
  const absl::StatusOr<InputFiles> inputs = InputFiles::Find(options);
  if (!inputs.ok()) return inputs.status();
  const bool has_window = !options.from.empty() || !options.to.empty();
  // With `align`, a skimmed first pass may have to be repeated in full, and a pipe cannot be read
  // twice.
  const bool has_pipe = absl::c_any_of(
      inputs->files(), [](const auto& file) { return file.is_named && IsPipe(file.path); });
  absl::StatusOr<FirstPass> first_pass =
      RunFirstPass(*inputs, align, has_window && !(align && has_pipe));
  if (!first_pass.ok()) return first_pass.status();
  UnreadableFiles unreadable = first_pass->unreadable;
  NoticeUnreadable(unreadable);
  std::optional<model::Window> window;
  if (has_window) {
    const absl::StatusOr<model::Window> wanted = WindowOf(*range, *first_pass);
    if (!wanted.ok()) return wanted.status();
    window = *wanted;
  }
  absl::Status status =
      SecondPass(*inputs, *std::move(first_pass), window, visit, visit_snapshot).Run();
  if (!status.ok()) return status;
  return unreadable;
}

}  // namespace

absl::StatusOr<UnreadableFiles> ForEachTrace(const InputOptions& options, const TraceVisitor& visit,
                                             const TraceVisitor& visit_snapshot) {
  if (!options.from.empty() || !options.to.empty()) {
    const auto visit_cut = [&](const Input& input, model::Trace&& trace) {
      visit(input.file, std::move(trace));
      return absl::OkStatus();
    };
    return VisitInTwoPasses(options, /*align=*/false, visit_cut, visit_snapshot);
  }
  const absl::StatusOr<InputFiles> inputs = InputFiles::Find(options);
  if (!inputs.ok()) return inputs.status();
  absl::StatusOr<UnreadableFiles> unreadable =
      inputs->Load(inputs->files(), [&](size_t file, Traces&& traces) {
        const std::string& path = inputs->files()[file].path;
        if (visit_snapshot) {
          absl::Status status = inputs->ForEachSnapshotOf(path, visit_snapshot);
          if (!status.ok()) return status;
        }
        for (model::Trace& trace : traces) visit(path, std::move(trace));
        return absl::OkStatus();
      });
  if (unreadable.ok()) NoticeUnreadable(*unreadable);
  return unreadable;
}

absl::StatusOr<UnreadableFiles> ForEachAlignedTrace(const InputOptions& options,
                                                    const AlignedVisitor& visit) {
  return VisitInTwoPasses(options, /*align=*/true, visit, nullptr);
}

void NoticeLosses(const std::string& file, const model::Trace& trace) {
  for (const auto& [reason, count] : trace.losses) {
    base::Notice(absl::StrCat(file, " is incomplete: ", reason, " (", count, ")"));
  }
}

}  // namespace gpuscope::cli
