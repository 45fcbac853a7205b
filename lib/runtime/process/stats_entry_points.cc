// What libgpuscope.so exports of gpuscope/stats_c_api.h.
#include <algorithm>
#include <cstring>

#include "core/base/host_guards.h"
#include "gpuscope/detail/inline_scope.h"
#include "gpuscope/stats_c_api.h"
#include "runtime/live/figures.h"
#include "runtime/process/lifecycle.h"

struct gpuscope_stats : gpuscope::runtime::Figures {};

namespace {

using gpuscope::LiveStats;
using gpuscope::ScopeStats;

static_assert(static_cast<int>(LiveStats::State::kOff) == GPUSCOPE_STATS_OFF &&
              static_cast<int>(LiveStats::State::kStarting) == GPUSCOPE_STATS_STARTING &&
              static_cast<int>(LiveStats::State::kReady) == GPUSCOPE_STATS_READY);
static_assert(static_cast<int>(ScopeStats::Kind::kScope) == GPUSCOPE_STATS_SCOPE &&
              static_cast<int>(ScopeStats::Kind::kRange) == GPUSCOPE_STATS_RANGE &&
              static_cast<int>(ScopeStats::Kind::kOthers) == GPUSCOPE_STATS_OTHERS);

gpuscope_text Text(absl::string_view text) { return {text.data(), text.size()}; }

// The caller's structure may be of an earlier or a later version.
template <class Structure>
int CopyOut(const Structure& value, Structure* out, size_t out_size) {
  if (out == nullptr) return 1;
  std::memset(out, 0, out_size);
  std::memcpy(out, &value, std::min(out_size, sizeof value));
  return 1;
}

}  // namespace

extern "C" {

gpuscope_stats* gpuscope_stats_take(void) {
  gpuscope_stats* stats = nullptr;
  if (!gpuscope::detail::Enabled()) return stats;
  gpuscope::base::RunCatchingExceptions([&] {
    auto* const recorder = gpuscope::runtime::CurrentRecorder();
    if (recorder == nullptr) return;
    stats = new gpuscope_stats{recorder->live().Read()};
    auto& scopes = stats->scopes;
    const auto is_idle = [](const ScopeStats& row) { return row.host.count + row.gpu.count == 0; };
    scopes.erase(std::remove_if(scopes.begin(), scopes.end(), is_idle), scopes.end());
  });
  return stats;
}

void gpuscope_stats_release(gpuscope_stats* stats) {
  const gpuscope::base::KeepErrno keep_errno;
  delete stats;
}

void gpuscope_stats_read_summary(const gpuscope_stats* stats, gpuscope_stats_summary* out,
                                 size_t out_size) {
  gpuscope_stats_summary summary{Text("gpuscope is not recording in this process"), 0, 0,
                                 GPUSCOPE_STATS_OFF};
  if (stats != nullptr) {
    summary = {Text(stats->note), stats->window_ns, stats->age_ns,
               static_cast<uint64_t>(stats->state)};
  }
  CopyOut(summary, out, out_size);
}

int gpuscope_stats_read_scope(const gpuscope_stats* stats, size_t row, gpuscope_stats_scope* out,
                              size_t out_size) {
  if (stats == nullptr || row >= stats->scopes.size()) return 0;
  const ScopeStats& scope = stats->scopes[row];
  return CopyOut({Text(scope.path), static_cast<uint64_t>(scope.kind), scope.host.count,
                  scope.host.total_ns, scope.host.p50_ns, scope.host.p99_ns, scope.gpu.count,
                  scope.gpu.total_ns, scope.gpu.p50_ns, scope.gpu.p99_ns},
                 out, out_size);
}

int gpuscope_stats_read_device(const gpuscope_stats* stats, size_t row, gpuscope_stats_device* out,
                               size_t out_size) {
  if (stats == nullptr || row >= stats->devices.size()) return 0;
  const gpuscope::DeviceStats& device = stats->devices[row];
  return CopyOut(
      {Text(device.name), device.index, device.traced_ns, device.busy_ns, device.allocated_bytes,
       device.used_bytes, device.used_is_device_wide ? 1U : 0U, device.capacity_bytes},
      out, out_size);
}

int gpuscope_stats_read_loss(const gpuscope_stats* stats, size_t row, gpuscope_stats_loss* out,
                             size_t out_size) {
  if (stats == nullptr || row >= stats->losses.size()) return 0;
  const gpuscope::LossStats& loss = stats->losses[row];
  return CopyOut({Text(loss.reason), loss.count, loss.recent_count}, out, out_size);
}

}  // extern "C"
