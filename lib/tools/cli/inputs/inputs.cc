#include "tools/cli/inputs/inputs.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "core/model/times.h"
#include "tools/cli/inputs/loader.h"
#include "tools/cli/inputs/time_range.h"
#include "tools/import/cut.h"
#include "tools/import/folders.h"

namespace gpuscope::cli {
namespace {

using Traces = std::vector<model::Trace>;

// What is needed of all traces before the first can be visited. It takes a pass of its own.
struct Survey {
  std::vector<collectives::ClockOffset> offsets;  // by trace
  std::vector<format::Interval> extents;          // by trace, before it is moved
  std::vector<size_t> trace_counts;               // by file
  std::vector<std::optional<Traces>> held;        // by file: those that need not be read again
};

format::Interval ExtentOf(const model::Trace& trace) {
  const int64_t start_ns = trace.state.start_ns();
  // GPU work can outlast the capture.
  const int64_t end_ns =
      std::max({start_ns, trace.state.until_ns(),
                model::ExtentOf(trace.records).value_or(format::Interval()).end_ns()});
  return {start_ns, end_ns - start_ns};
}

// With `skim`, it passes over the chunks that tell nothing of a trace's extent.
absl::StatusOr<Survey> TakeSurvey(const std::vector<import::TraceFile>& files, bool align,
                                  bool skim) {
  constexpr size_t kHeldBytes = size_t{32} << 20;
  Survey survey;
  survey.trace_counts.resize(files.size());
  survey.held.resize(files.size());
  collectives::ClockAligner aligner;
  size_t bytes = 0;
  std::vector<import::Excerpt> excerpts(skim ? files.size() : 0, {{0, 0}});
  const auto note = [&](size_t file, Traces&& traces) {
    for (const model::Trace& trace : traces) {
      if (align) aligner.Add(trace);
      survey.extents.push_back(ExtentOf(trace));
      bytes += trace.records.MemoryBytes();
    }
    survey.trace_counts[file] = traces.size();
    const bool is_whole = !skim || excerpts[file].chunks_left_out == 0;
    if (is_whole && (IsPipe(files[file].path) || files.size() == 1 || bytes <= kHeldBytes)) {
      survey.held[file] = std::move(traces);
    }
    return absl::OkStatus();
  };
  absl::Status status = LoadInOrder(files, note, absl::MakeSpan(excerpts));
  if (!status.ok()) return status;
  // Clocks are aligned on all the collectives.
  if (skim && aligner.HasSeveralClocks() &&
      absl::c_any_of(excerpts, [](const auto& excerpt) { return excerpt.chunks_left_out > 0; })) {
    return TakeSurvey(files, align, /*skim=*/false);
  }
  survey.offsets = aligner.Finish();
  survey.offsets.resize(survey.extents.size());
  return survey;
}

absl::StatusOr<model::Window> WindowOf(const TimeRange& range, const Survey& survey) {
  int64_t start_ns = format::kMaxTimeNs;
  int64_t end_ns = 0;
  for (size_t i = 0; i < survey.extents.size(); ++i) {
    const int64_t offset_ns = survey.offsets[i].offset_ns;
    start_ns = std::min(start_ns, model::Shifted(survey.extents[i].start_ns, offset_ns));
    end_ns = std::max(end_ns, model::Shifted(survey.extents[i].end_ns(), offset_ns));
  }
  return range.Within({start_ns, end_ns - start_ns});
}

// For a trace that is yet to be moved by `offset_ns`. An open side stays open.
model::Window OnOwnClock(model::Window window, int64_t offset_ns) {
  const auto moved_back = [&](int64_t time_ns) {
    if (time_ns == 0 || time_ns >= format::kMaxTimeNs) return time_ns;
    return model::Shifted(time_ns, -offset_ns);
  };
  const int64_t from_ns = moved_back(window.from_ns);
  return {from_ns, std::max(moved_back(window.to_ns), from_ns + 1)};
}

// The second pass.
class Replayer {
 public:
  Replayer(const std::vector<import::TraceFile>& files, Survey survey,
           std::optional<model::Window> window, const AlignedVisitor& visit)
      : files_(files), survey_(std::move(survey)), window_(window), visit_(visit) {}

  absl::Status Run() {
    std::vector<import::TraceFile> again;
    std::vector<size_t> positions;
    std::vector<import::Excerpt> excerpts;
    for (size_t file = 0, trace = 0; file < files_.size(); trace += survey_.trace_counts[file++]) {
      if (survey_.held[file] || survey_.trace_counts[file] == 0) continue;
      again.push_back({files_[file].path});
      positions.push_back(file);
      if (window_) excerpts.push_back({OnOwnClock(*window_, survey_.offsets[trace].offset_ns)});
    }
    const auto visit = [&](size_t i, Traces&& traces) {
      const absl::Status earlier = VisitHeldBefore(positions[i]);
      return earlier.ok() ? VisitFile(positions[i], std::move(traces)) : earlier;
    };
    const absl::Status status = LoadInOrder(again, visit, absl::MakeSpan(excerpts));
    return status.ok() ? VisitHeldBefore(files_.size()) : status;
  }

 private:
  absl::Status VisitHeldBefore(size_t end) {
    absl::Status status;
    for (; status.ok() && next_file_ < end; ++next_file_) {
      if (std::optional<Traces>& held = survey_.held[next_file_]) {
        status = VisitFile(next_file_, *std::move(held));
      }
    }
    return status;
  }

  absl::Status VisitFile(size_t file, Traces traces) {
    const std::string& path = files_[file].path;
    if (traces.size() != survey_.trace_counts[file]) {
      return absl::AbortedError(path + ": it changed while it was being read");
    }
    for (model::Trace& trace : traces) {
      const collectives::ClockOffset& offset = survey_.offsets[next_trace_++];
      collectives::ShiftTrace(trace, offset.offset_ns);
      if (window_) import::CutTrace(trace, *window_);
      absl::Status status = visit_({path, offset, survey_.offsets.size()}, std::move(trace));
      if (!status.ok()) return status;
    }
    return absl::OkStatus();
  }

  const std::vector<import::TraceFile>& files_;
  Survey survey_;
  const std::optional<model::Window> window_;
  const AlignedVisitor& visit_;
  size_t next_file_ = 0;
  size_t next_trace_ = 0;
};

absl::Status InTwoPasses(const InputOptions& options, bool align, const AlignedVisitor& visit) {
  const absl::StatusOr<TimeRange> range = TimeRange::Parse(options.from, options.to);
  if (!range.ok()) return range.status();
  const auto files = import::FindTraceFiles(options.traces);
  if (!files.ok()) return files.status();
  const bool cuts = !options.from.empty() || !options.to.empty();
  // A survey may have to be taken again.
  const bool has_pipe = absl::c_any_of(*files, [](const auto& file) { return IsPipe(file.path); });
  absl::StatusOr<Survey> survey = TakeSurvey(*files, align, cuts && !(align && has_pipe));
  if (!survey.ok()) return survey.status();
  std::optional<model::Window> window;
  if (cuts) {
    const absl::StatusOr<model::Window> wanted = WindowOf(*range, *survey);
    if (!wanted.ok()) return wanted.status();
    window = *wanted;
  }
  return Replayer(*files, *std::move(survey), window, visit).Run();
}

}  // namespace

absl::Status ForEachTrace(const InputOptions& options, const TraceVisitor& visit) {
  if (!options.from.empty() || !options.to.empty()) {
    return InTwoPasses(options, /*align=*/false, [&](const Input& input, model::Trace&& trace) {
      visit(input.file, std::move(trace));
      return absl::OkStatus();
    });
  }
  const auto files = import::FindTraceFiles(options.traces);
  if (!files.ok()) return files.status();
  return LoadInOrder(*files, [&](size_t file, Traces&& traces) {
    for (model::Trace& trace : traces) visit((*files)[file].path, std::move(trace));
    return absl::OkStatus();
  });
}

absl::Status ForEachAlignedTrace(const InputOptions& options, const AlignedVisitor& visit) {
  return InTwoPasses(options, /*align=*/true, visit);
}

}  // namespace gpuscope::cli
