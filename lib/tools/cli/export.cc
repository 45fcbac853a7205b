// The command `gpuscope export`, which writes traces as one Chrome, Perfetto or SQLite file.
#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <utility>

#include "absl/functional/bind_front.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/loss.h"
#include "core/base/notice.h"
#include "core/base/text.h"
#include "tools/cli/commands.h"
#include "tools/cli/export_file.h"
#include "tools/cli/inputs/inputs.h"
#include "tools/export/writer.h"
#include "tools/import/cut.h"
#include "tools/import/native/load.h"
#include "tools/symbols/symbolizer.h"

namespace gpuscope::cli {
namespace {

using Basis = collectives::ClockOffset::Basis;

// Summarises how well the traces' clocks were aligned, in at most two lines however many traces
// there are.
class ClockAlignmentSummary {
 public:
  void Add(const collectives::ClockOffset& offset) {
    ++traces_;
    aligned_ += offset.basis == Basis::kCollectives ? 1 : 0;
    unmatched_ += offset.basis == Basis::kNoMatch ? 1 : 0;
    max_shift_ns_ = std::max(max_shift_ns_, std::abs(offset.offset_ns));
    uncertainty_ns_ = std::max(uncertainty_ns_, offset.uncertainty_ns);
  }

  void PrintNotices() const {
    if (aligned_ > 0) {
      base::Notice(
          absl::StrCat("aligned ", aligned_, " of ", traces_, " traces on their collectives: ",
                       max_shift_ns_ == 0 ? "not moved"
                                          : "moved by up to " + base::FormatDuration(max_shift_ns_),
                       ", uncertainty ", base::FormatDuration(uncertainty_ns_)));
    }
    if (unmatched_ > 0 && traces_ > 1) {
      base::Notice(absl::StrCat("no collectives to align on for ", unmatched_, " of ", traces_,
                                " traces: times are as recorded, uncertainty unknown"));
    }
  }

 private:
  size_t traces_ = 0, aligned_ = 0, unmatched_ = 0;
  int64_t max_shift_ns_ = 0, uncertainty_ns_ = 0;
};

// Loads the overlapping snapshots of a trace one by one, for a format that explains each.
class SnapshotLoader {
 public:
  SnapshotLoader(const InputOptions& inputs, symbols::Symbolizer& symbolizer)
      : inputs_(inputs), symbolizer_(symbolizer) {}

  absl::Status ForEachOf(const std::string& file, model::Window window,
                         const exporter::SnapshotVisitor& visit) {
    if (!files_) {
      absl::StatusOr<InputFiles> found = InputFiles::Find(inputs_);
      if (!found.ok()) return found.status();
      files_ = *std::move(found);
    }
    return files_->ForEachSnapshotOf(file, [&](const std::string& part, model::Trace&& snapshot) {
      if (!inputs_.from.empty() || !inputs_.to.empty()) import::CutTrace(snapshot, window);
      symbolizer_.Resolve(snapshot);
      visit(part, std::move(snapshot));
    });
  }

 private:
  const InputOptions& inputs_;
  symbols::Symbolizer& symbolizer_;
  std::optional<InputFiles> files_;
};

// The format that the file's extension suggests, or an empty string.
absl::string_view FormatFromExtension(absl::string_view path) {
  constexpr std::pair<absl::string_view, absl::string_view> kExtensions[] = {
      {".json", "chrome"},   {".pftrace", "perfetto"}, {".perfetto-trace", "perfetto"},
      {".sqlite", "sqlite"}, {".sqlite3", "sqlite"},   {".db", "sqlite"}};
  for (const auto& [extension, format] : kExtensions) {
    if (absl::EndsWithIgnoreCase(path, extension)) return format;
  }
  return {};
}

absl::StatusOr<std::unique_ptr<exporter::Writer>> OpenWriter(absl::string_view format,
                                                             const std::string& step,
                                                             ExportFile& file) {
  if (absl::Status status = file.Open(format == "sqlite"); !status.ok()) return status;
  const auto sink = [&file](absl::string_view bytes) { return file.Write(bytes); };
  if (format == "chrome") return exporter::ChromeWriter(sink);
  if (file.IsTerminal()) {
    return absl::InvalidArgumentError(absl::StrCat(format, " is no text; give -o a file"));
  }
  if (format == "perfetto") return exporter::PerfettoWriter(sink);
  return exporter::SqliteWriter(file.temp_path(), step);
}

absl::Status CheckNotOverwritten(const std::string& input, const std::string& output) {
  if (std::error_code error; !std::filesystem::equivalent(input, output, error))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("-o ", output, " names a trace that is being read; give another file"));
}

absl::Status WriteExport(const ExportOptions& options, absl::string_view format) {
  const std::string& output = options.output_file;
  ExportFile file(output);
  const absl::StatusOr<std::unique_ptr<exporter::Writer>> writer =
      OpenWriter(format, options.step, file);
  if (!writer.ok()) return writer.status();
  InputOptions inputs = options.inputs;
  inputs.output_file = output;
  symbols::Symbolizer symbolizer;
  SnapshotLoader snapshots(inputs, symbolizer);
  ClockAlignmentSummary alignment;
  bool is_first = true;
  const auto add = [&](const Input& input, model::Trace&& trace) {
    if (absl::Status status = CheckNotOverwritten(input.file, output); !status.ok()) return status;
    NoticeLosses(input.file, trace);
    // Every format lists losses by trace, so the first trace carries those of the folders.
    if (std::exchange(is_first, false)) {
      for (const auto& [path, error] : input.unreadable) {
        if (absl::Status status = CheckNotOverwritten(path, output); !status.ok()) return status;
        ++trace.losses[std::string(base::LossName(base::Loss::kUnreadableFile))];
      }
      (*writer)->AddUnreadable(input.unreadable);
    }
    alignment.Add(input.offset);
    if (format != "chrome") symbolizer.Resolve(trace);
    return (*writer)->Add({input.file, input.offset, input.trace_count > 1,
                           absl::bind_front(&SnapshotLoader::ForEachOf, &snapshots, input.file)},
                          std::move(trace));
  };
  absl::Status status = ForEachAlignedTrace(inputs, add).status();
  if (status.ok()) status = (*writer)->Finish();
  if (status.ok()) status = file.Commit();
  if (status.ok()) alignment.PrintNotices();
  return file.pipe_closed() ? absl::OkStatus() : status;
}

}  // namespace

int Export(const ExportOptions& options) {
  const std::string& output = options.output_file;
  if (import::HasNativeSuffix(output)) {
    return Fail(absl::InvalidArgumentError(
        absl::StrCat("-o ", output, " names a trace; give a .json, .pftrace or .sqlite file")));
  }
  const absl::string_view suggested = FormatFromExtension(output);
  absl::string_view format = options.format;
  if (format.empty()) format = suggested.empty() ? "chrome" : suggested;
  if (!options.step.empty() && format != "sqlite") {
    return Fail(absl::InvalidArgumentError("--step needs --format sqlite, which alone has steps"));
  }
  const absl::Status status = WriteExport(options, format);
  if (status.ok() && !suggested.empty() && suggested != format) {
    base::Notice(absl::StrCat(output, " is in the format ", format, "; its name suggests --format ",
                              suggested));
  }
  if (status.ok() && absl::EndsWithIgnoreCase(output, ".gz")) {
    base::Notice(absl::StrCat(output, " is not compressed; for that, pipe -o - through gzip"));
  }
  return status.ok() ? 0 : Fail(status);
}

}  // namespace gpuscope::cli
