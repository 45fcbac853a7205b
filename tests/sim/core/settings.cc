#include "core/settings.h"

#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <limits>
#include <map>
#include <string_view>

namespace sim {
namespace {

constexpr std::string_view kPrefix = "GPUSCOPE_SIM_";
constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

// Hands out each variable once, so that what remains at the end is misspelt.
class Reader {
 public:
  Reader() {
    for (char** entry = environ; *entry != nullptr; ++entry) {
      std::string_view text = *entry;
      if (text.substr(0, kPrefix.size()) != kPrefix) continue;
      text.remove_prefix(kPrefix.size());
      const size_t equals = text.find('=');
      if (equals != text.npos) values_.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }

  std::string Text(const std::string& name) {
    const auto node = values_.extract(name);
    return node ? node.mapped() : "";
  }

  int64_t Number(const std::string& name, int64_t fallback, int64_t low = 0,
                 int64_t high = kLargest) {
    const std::string text = Text(name);
    if (text.empty()) return fallback;
    const char* last = text.data() + text.size();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(text.data() + (text[0] == '+'), last, value);
    if (error != std::errc() || end != last || value < low || value > high) {
      Refuse(name, "a number from " + std::to_string(low) + " to " + std::to_string(high));
    }
    return value;
  }

  uint64_t Milliseconds(const std::string& name, int64_t fallback_ms) {
    return Number(name, fallback_ms, 0, kLargest / 4'000'000) * 1'000'000;
  }

  // Returns the position of the value among `choices`. The first is the default.
  int Choice(const std::string& name, std::initializer_list<const char*> choices) {
    const std::string text = Text(name);
    std::string accepted = "one of";
    int position = 0;
    for (const char* choice : choices) {
      if (text.empty() || text == choice) return position;
      accepted.append(" ").append(choice);
      ++position;
    }
    Refuse(name, accepted);
  }

  void WarnOfUnread() const {
    for (const auto& [name, value] : values_) {
      std::fprintf(stderr, "simulated GPU: unknown setting GPUSCOPE_SIM_%s\n", name.c_str());
    }
  }

 private:
  [[noreturn]] static void Refuse(const std::string& name, const std::string& accepted) {
    Abort(std::string(kPrefix) + name + " must be " + accepted);
  }

  std::map<std::string, std::string> values_;
};

Settings Read() {
  Reader in;
  Settings out{};
  out.device_count = static_cast<int>(in.Number("DEVICES", 1, 0, kMaxDevices));
  out.seed = in.Number("SEED", 1);
  out.log_path = in.Text("LOG");
  out.queue_depth = in.Number("QUEUE_DEPTH", 1024);
  out.move_limit_bytes = in.Number("MOVE_LIMIT_BYTES", 4 << 20);
  out.driver_version = static_cast<int>(in.Number("DRIVER_VERSION", 13'000, 1, INT32_MAX));
  out.mig = in.Choice("MIG", {"0", "1"}) == 1;
  out.has_peer_access = in.Choice("PEER_ACCESS", {"1", "0"}) == 0;
  const char* blocking = std::getenv("CUDA_LAUNCH_BLOCKING");
  out.launch_blocking = blocking != nullptr && std::strtol(blocking, nullptr, 10) != 0;
  out.has_hardware_trace = in.Choice("HARDWARE_TRACE", {"0", "1"}) == 1;
  out.nvml = NvmlState{
      in.Choice("NVML", {"works", "other_pids", "no_sizes", "fails", "hangs_at_start", "hangs"})};

  out.cupti_release = in.Text("CUPTI");
  out.real_cupti_path = in.Text("REAL_CUPTI");
  out.shuffle_records = in.Choice("RECORD_ORDER", {"fifo", "shuffled"}) == 1;
  out.buffer_order = BufferOrder{in.Choice("BUFFER_ORDER", {"fifo", "shuffled", "reversed"})};
  out.holds_later_buffers = in.Choice("UNFINISHED_HOLDS", {"queue", "buffer"}) == 0;
  out.counts_enabling = in.Choice("CALL_SWITCHES", {"counted", "separate"}) == 0;
  out.stuck_ids = in.Choice("STUCK_IDS", {"1", "0"}) == 0;
  out.buffer_delay_ns = in.Milliseconds("BUFFER_DELAY_MS", 20);
  out.flush_on_caller = in.Choice("FLUSH_THREAD", {"worker", "caller"}) == 1;
  out.forced_flush = ForcedFlush{in.Choice("FORCED_FLUSH", {"zero", "started", "blocks"})};
  out.flush_extra = FlushExtra{in.Choice("FLUSH_EXTRA", {"none", "overhead", "empty"})};
  out.nested_records = in.Choice("NESTED_RECORDS", {"0", "1"}) == 1;
  out.chevrons_have_own_id =
      in.Choice("LAUNCH_ID", {"cudaLaunchKernel", "__cudaLaunchKernel"}) == 1;
  out.vmm_records = VmmRecords{in.Choice("VMM_RECORDS", {"none", "create", "map"})};
  out.pageable_upload_blocks = in.Choice("PAGEABLE_UPLOAD", {"returns", "blocks"}) == 1;
  out.injection_only_at_startup = in.Choice("INJECTION", {"always", "startup"}) == 1;
  out.injection_may_probe = in.Choice("INJECTION_CALLS", {"probes", "none"}) == 0;
  out.devices_only_on_dump = in.Choice("DEVICE_RECORDS", {"start", "dump"}) == 1;
  out.hidden_devices_come_last = in.Choice("HIDDEN_IDS", {"physical", "last"}) == 1;
  out.context_records = in.Choice("CONTEXT_RECORDS", {"1", "0"}) == 0;
  out.graph_callbacks = in.Choice("GRAPH_CALLBACKS", {"1", "0"}) == 0;
  out.graph_edges =
      static_cast<GraphEdges>(in.Choice("GRAPH_EDGES", {"captured", "all", "reversed", "none"}));
  out.graph_memory_records = in.Choice("GRAPH_MEMORY_RECORDS", {"0", "1"}) == 1;
  out.ids_need_calls = in.Choice("KERNEL_IDS", {"always", "with_calls"}) == 1;
  out.finalize_spoils_names = in.Choice("NAMES", {"kept", "spoilt"}) == 1;
  out.copy_count = in.Number("COPY_COUNT", 1, 1);
  if (const int64_t start_ns = in.Number("CLOCK_START_NS", -1); start_ns >= 0) {
    out.clock_start_ns = start_ns;
  }
  out.first_correlation = static_cast<uint32_t>(in.Number("FIRST_CORRELATION", 1, 1, UINT32_MAX));
  out.kernel_extra_ns = in.Number("KERNEL_EXTRA_NS", 0);
  out.skew_ns = in.Number("SKEW_NS", 0);

  out.rival = in.Choice("RIVAL", {"0", "1"}) == 1;
  out.extra_dropped = in.Number("DROPPED", 0);
  out.hold_records = in.Number("HOLD_RECORDS", 0);
  out.enable_stall_ns = in.Milliseconds("ENABLE_STALL_MS", 0);
  out.probe_stall_ns = in.Milliseconds("PROBE_STALL_MS", 0);
  out.refused_kind = in.Number("REFUSED_KIND", 0);
  out.failing_call = in.Text("FAILING_CALL");
  out.failing_after_calls = in.Number("FAILING_AFTER_CALLS", 0);
  out.stale_graph_ids = in.Choice("STALE_GRAPH_IDS", {"0", "1"}) == 1;
  out.fatal_after_records = in.Number("FATAL_AFTER_RECORDS", 0);
  out.clock_step_ns = in.Number("CLOCK_STEP_NS", 0, -kLargest);
  out.clock_step_after_kernels = in.Number("CLOCK_STEP_AFTER_KERNELS", 1, 1);
  out.late_flush_aborts = in.Choice("LATE_FLUSH", {"works", "aborts"}) == 1;
  out.deadlock_ns = in.Milliseconds("DEADLOCK_MS", 20'000);

  out.replay_wait_ns = in.Milliseconds("REPLAY_WAIT_MS", 5'000);
  in.WarnOfUnread();
  return out;
}

}  // namespace

const Settings& GetSettings() {
  // Like all state here it is never destroyed: exit handlers and other threads may still call in.
  static const Settings* const settings = new Settings(Read());
  return *settings;
}

void Abort(const std::string& rule) {
  std::fprintf(stderr, "simulated GPU: %s\n", rule.c_str());
  std::abort();
}

}  // namespace sim
