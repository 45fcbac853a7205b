#include "core/base/loss.h"

#include <iterator>

namespace gpuscope::base {
namespace {

struct Description {
  absl::string_view name;
  absl::string_view explanation;
};

// In the order of the enumeration.
constexpr Description kDescriptions[] = {
    {"host_buffer_full", "scopes and other host events dropped; raise GPUSCOPE_MEMORY"},
    {"scope_end_lost", "scopes whose end was dropped; raise GPUSCOPE_MEMORY"},
    {"open_scope_limit",
     "scopes and ranges dropped because too many were open; end leaked ones, or raise "
     "GPUSCOPE_MEMORY"},
    {"earlier_scopes_missing",
     "scopes from before the trace that may be open in it, but were lost then"},
    {"text_truncated", "events whose text or arguments were over the limit, and cut"},
    {"name_table_full", "NVTX names that found no room; raise GPUSCOPE_MEMORY"},
    {"graph_node_limit", "graph nodes whose capture scopes were forgotten; raise GPUSCOPE_MEMORY"},
    {"live_allocation_limit", "older allocations that a snapshot lacks; raise GPUSCOPE_MEMORY"},
    {"cupti_dropped", "records that CUPTI dropped for want of a buffer; raise GPUSCOPE_MEMORY"},
    {"cupti_over_budget", "CUPTI records discarded to keep the budget; raise GPUSCOPE_MEMORY"},
    {"cupti_buffer_unreadable", "CUPTI buffers that could not be read to the end"},
    {"cupti_buffer_withheld", "buffers that CUPTI did not hand back in time"},
    {"cupti_flushed_early",
     "GPU operations given up while running, since they held back all later records"},
    {"cupti_failed",
     "CUPTI was unavailable, was taken over, or shut itself down; GPU work is missing"},
    {"launch_unknown", "GPU operations with no scope, since CUPTI gave all their calls one id"},
    {"attached_late", "CUDA was at work before CUPTI was attached; that work is missing"},
    {"invalid_timestamps", "GPU records with no usable times; that period is unknown, not idle"},
    {"unfinished_work", "GPU operations that had not finished at exit, or when a hang was saved"},
    {"disk_write_failed", "records that could not be written to the file"},
    {"disk_quota", "records left out because GPUSCOPE_DISK was used up"},
    {"output_deleted", "records that were in the file when someone deleted or emptied it"},
    {"held_at_crash", "launches whose GPU records CUPTI still held when the process died"},
    {"damaged_chunk", "stretches of the file that are damaged or missing, and were skipped"},
    {"unreadable_file", "files in the folder that could not be read, and were skipped"},
    {"path_shortened", "scope paths that were too long to spell out, and lack their middle"},
    {"cut_short", "the file has no end: the program was killed, or is still running"},
    {"no_gpu_work", "traces that hold no GPU work at all, and so say nothing about the GPU"},
    {"gpu_records_missing",
     "launches whose kernels the profiler did not record; that time is unknown, not idle"},
    {"profiler_stopped",
     "the profiler stopped tracing early, so later GPU work is missing; record a shorter stretch"},
    {"profiler_dropped", "messages in which the profiler says that it dropped records"},
    {"profiler_warning", "messages in which the profiler says that records may be missing"},
};
static_assert(std::size(kDescriptions) == static_cast<size_t>(Loss::kProfilerWarning) + 1);

}  // namespace

absl::string_view LossName(Loss loss) { return kDescriptions[static_cast<size_t>(loss)].name; }

absl::string_view ExplainLoss(absl::string_view name) {
  for (const Description& description : kDescriptions) {
    if (description.name == name) return description.explanation;
  }
  return {};
}

}  // namespace gpuscope::base
