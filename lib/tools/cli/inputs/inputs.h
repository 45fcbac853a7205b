// Iterates over the traces that a command line names, cut to --from and --to, and optionally
// aligned on one clock.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "core/collectives/clock_alignment.h"
#include "core/model/trace.h"
#include "tools/cli/commands.h"
#include "tools/cli/inputs/input_files.h"
#include "tools/cli/inputs/loader.h"

namespace gpuscope::cli {

// Calls `visit` on this thread, in the order of the files, with each process's trace, cut to
// --from and --to. Only a few files are in memory at a time. Returns the files in
// folders that could not be read, having named each on stderr.
//
// Overlapping snapshots of one process are one trace. Just before it, `visit_snapshot` gets each of
// them alone.
absl::StatusOr<UnreadableFiles> ForEachTrace(const InputOptions& options, const TraceVisitor& visit,
                                             const TraceVisitor& visit_snapshot = nullptr);

struct Input {
  const std::string& file;
  const collectives::ClockOffset& offset;  // already applied to the trace
  size_t trace_count;                      // over all files
  const UnreadableFiles& unreadable;
};

using AlignedVisitor = std::function<absl::Status(const Input& input, model::Trace&& trace)>;

// The same, with all traces moved onto one clock before they are cut. Stops at the first error.
absl::StatusOr<UnreadableFiles> ForEachAlignedTrace(const InputOptions& options,
                                                    const AlignedVisitor& visit);

// Names the file on stderr, once for each kind of loss that its trace has.
void NoticeLosses(const std::string& file, const model::Trace& trace);

}  // namespace gpuscope::cli
