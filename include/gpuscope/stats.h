// Live figures: statistics of the recent past, which the running program can read itself.
//
//   const gpuscope::LiveStats stats = gpuscope::Stats();
//   if (const auto* decode = stats.Find("step/decode")) Log(decode->gpu.p99_ns);
//
// Nothing is measured until the first call, so make one at start-up.
#ifndef GPUSCOPE_STATS_H_
#define GPUSCOPE_STATS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#ifndef GPUSCOPE_DISABLE
#include "gpuscope/stats_c_api.h"
#endif

namespace gpuscope {

// All are 0 if `count` is 0.
struct TimeStats {
  std::uint64_t count = 0;
  std::int64_t total_ns = 0;
  std::int64_t p50_ns = 0;
  std::int64_t p99_ns = 0;
};

struct ScopeStats {
  // kOthers is one row for all the scopes past the limit on names.
  enum class Kind { kScope, kRange, kOthers };

  std::string path;  // "step/attention"
  Kind kind = Kind::kScope;
  TimeStats host;  // of the runs that ended in the window
  TimeStats gpu;   // of the runs and graph replays that launched work, nested scopes included
};

struct DeviceStats {
  // From 0 to 1, for this process's work.
  double busy_share() const noexcept {
    return traced_ns > 0 ? static_cast<double>(busy_ns) / static_cast<double>(traced_ns) : 0;
  }

  std::uint32_t index = 0;
  std::string name;
  std::int64_t traced_ns = 0;         // the part of the window in which GPU work was recorded
  std::int64_t busy_ns = 0;           // the part of that in which GPU work ran
  std::uint64_t allocated_bytes = 0;  // this process's live CUDA allocations
  std::uint64_t used_bytes = 0;       // as NVML last said; 0 without it
  bool used_is_device_wide = false;   // whether that includes other processes
  std::uint64_t capacity_bytes = 0;
};

struct LossStats {
  std::string reason;
  std::uint64_t count = 0;         // since the process began
  std::uint64_t recent_count = 0;  // of those, in the window or after it
};

struct LiveStats {
  // While starting there are no scopes and no busy time; memory and losses may be there already.
  enum class State { kOff, kStarting, kReady };

  // Null if no scope or range of that path ran in the window.
  const ScopeStats* Find(std::string_view path) const noexcept {
    for (const ScopeStats& scope : scopes) {
      if (scope.path == path) return &scope;
    }
    return nullptr;
  }

  State state = State::kOff;
  std::string note;            // why figures are missing or incomplete; otherwise empty
  std::int64_t window_ns = 0;  // how much time the figures cover
  std::int64_t age_ns = 0;     // how long ago that window ended
  std::vector<ScopeStats> scopes;
  std::vector<DeviceStats> devices;
  std::vector<LossStats> losses;
};

#ifdef GPUSCOPE_DISABLE

inline namespace disabled {
inline LiveStats Stats() noexcept { return {}; }
}  // namespace disabled

#else

namespace detail {

inline std::string ToString(gpuscope_text text) {
  return text.size == 0 ? std::string() : std::string(text.data, text.size);
}

inline void ReadStats(const gpuscope_stats* from, LiveStats& to) {
  gpuscope_stats_summary summary;
  gpuscope_stats_read_summary(from, &summary, sizeof summary);
  to.state = static_cast<LiveStats::State>(summary.state);
  to.note = ToString(summary.note);
  to.window_ns = summary.window_ns;
  to.age_ns = summary.age_ns;
  for (gpuscope_stats_scope row;
       gpuscope_stats_read_scope(from, to.scopes.size(), &row, sizeof row) != 0;) {
    to.scopes.push_back({ToString(row.path),
                         static_cast<ScopeStats::Kind>(row.kind),
                         {row.host_count, row.host_total_ns, row.host_p50_ns, row.host_p99_ns},
                         {row.gpu_count, row.gpu_total_ns, row.gpu_p50_ns, row.gpu_p99_ns}});
  }
  for (gpuscope_stats_device row;
       gpuscope_stats_read_device(from, to.devices.size(), &row, sizeof row) != 0;) {
    to.devices.push_back({static_cast<std::uint32_t>(row.index), ToString(row.name), row.traced_ns,
                          row.busy_ns, row.allocated_bytes, row.used_bytes,
                          row.used_is_device_wide != 0, row.capacity_bytes});
  }
  for (gpuscope_stats_loss row;
       gpuscope_stats_read_loss(from, to.losses.size(), &row, sizeof row) != 0;) {
    to.losses.push_back({ToString(row.reason), row.count, row.recent_count});
  }
}

}  // namespace detail

// The latest figures, from any thread. It copies them, and waits for nothing.
inline LiveStats Stats() noexcept {
  LiveStats stats;
  gpuscope_stats* const reading = gpuscope_stats_take();
#ifdef __cpp_exceptions
  try {
    detail::ReadStats(reading, stats);
  } catch (...) {
    stats = LiveStats();
  }
#else
  detail::ReadStats(reading, stats);
#endif
  gpuscope_stats_release(reading);
  return stats;
}

#endif  // GPUSCOPE_DISABLE

}  // namespace gpuscope

#endif  // GPUSCOPE_STATS_H_
