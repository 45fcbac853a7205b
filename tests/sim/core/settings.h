// Every GPUSCOPE_SIM_* variable. docs/internals/testing.md describes them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace sim {

inline constexpr int kMaxDevices = 16;

enum class BufferOrder { kFifo, kShuffled, kReversed };
enum class ForcedFlush { kZeroTimes, kStartOnly, kBlocks };
enum class FlushExtra { kNone, kOverheadRecord, kEmptyBuffer };
enum class VmmRecords { kNone, kAtCreate, kAtMap };
enum class NvmlState { kWorks, kOtherPids, kNoSizes, kFails, kHangsAtStart, kHangs };

enum class GraphEdges { kCaptured, kAll, kReversed, kNone };

struct Settings {
  int device_count;
  uint64_t seed;
  std::string log_path;
  uint64_t queue_depth;
  uint64_t move_limit_bytes;
  int driver_version;
  bool mig;
  bool has_peer_access;
  bool launch_blocking;
  bool has_hardware_trace;
  NvmlState nvml;

  std::string cupti_release;  // Empty: the one that the loaded library was built as.
  std::string real_cupti_path;
  BufferOrder buffer_order;
  bool holds_later_buffers;
  bool counts_enabling;
  bool stuck_ids;
  bool shuffle_records;
  uint64_t buffer_delay_ns;
  bool flush_on_caller;
  ForcedFlush forced_flush;
  FlushExtra flush_extra;
  bool nested_records;
  bool chevrons_have_own_id;
  VmmRecords vmm_records;
  bool pageable_upload_blocks;
  bool injection_only_at_startup;
  bool injection_may_probe;
  bool devices_only_on_dump;
  bool hidden_devices_come_last;
  bool context_records;
  bool graph_callbacks;
  GraphEdges graph_edges;
  bool graph_memory_records;
  bool ids_need_calls;
  bool finalize_spoils_names;
  uint64_t copy_count;
  std::optional<uint64_t> clock_start_ns;
  uint32_t first_correlation;
  uint64_t kernel_extra_ns;
  uint64_t skew_ns;

  bool rival;
  uint64_t extra_dropped;
  uint64_t hold_records;
  uint64_t enable_stall_ns;
  uint64_t probe_stall_ns;
  int64_t refused_kind;  // 0: none.
  std::string failing_call;
  uint64_t failing_after_calls;
  bool stale_graph_ids;
  uint64_t fatal_after_records;  // 0: never.
  int64_t clock_step_ns;
  uint64_t clock_step_after_kernels;
  bool late_flush_aborts;
  uint64_t deadlock_ns;

  uint64_t replay_wait_ns;
};

// Reads the environment on first use, and aborts on a bad value.
const Settings& GetSettings();

// Ends the process, saying which rule was broken.
[[noreturn]] void Abort(const std::string& rule);

}  // namespace sim
