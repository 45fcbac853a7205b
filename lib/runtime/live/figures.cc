#include "runtime/live/figures.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gpuscope::runtime {
namespace {

std::string DescribeGaps(const Gauges& gauges, const WindowFigures* window) {
  std::vector<std::string> notes;
  if (window == nullptr) {
    notes.emplace_back("measuring began with the first call; ask again in a second");
  }
  if (!gauges.cupti_problem.empty()) {
    notes.push_back(absl::StrCat("GPU work is missing: ", gauges.cupti_problem));
  } else if (window != nullptr && window->traced_ns < window->until_ns - window->from_ns) {
    notes.emplace_back("GPU work is recorded only during a capture");
  }
  if (window != nullptr && window->skipped.recent_count > 0) {
    notes.emplace_back(
        "some records were skipped, for want of GPUSCOPE_MEMORY or because CUPTI withheld others");
  }
  if (absl::c_any_of(gauges.losses, [](const LossStats& loss) { return loss.recent_count > 0; })) {
    notes.emplace_back("some records were lost");
  }
  if (gauges.misses_allocations) {
    notes.emplace_back("there are more allocations than GPUSCOPE_MEMORY can follow");
  }
  // Leaving out any other detail changes none of the figures, or only which rows there are.
  for (const base::Detail detail : {base::Detail::kCopies, base::Detail::kMemsets,
                                    base::Detail::kMemory, base::Detail::kCalls}) {
    if (gauges.left_out.Has(detail))
      notes.push_back(absl::StrCat("the settings leave out ", base::DetailName(detail)));
  }
  return absl::StrJoin(notes, "; ");
}

}  // namespace

Figures Combine(const Gauges* gauges, const WindowFigures* window, int64_t monotonic_ns) {
  Figures figures;
  if (gauges == nullptr) {
    figures.note = "no records have been read yet; they come twice a second once there are any";
    return figures;
  }
  figures.note = DescribeGaps(*gauges, window);
  figures.losses = gauges->losses;
  figures.knows_allocations = !gauges->left_out.Has(base::Detail::kMemory);
  std::map<uint32_t, DeviceFigures> devices;
  if (window != nullptr) {
    figures.state = LiveStats::State::kReady;
    figures.window_ns = window->until_ns - window->from_ns;
    figures.age_ns =
        std::max<int64_t>(monotonic_ns + gauges->trace_minus_monotonic_ns - window->until_ns, 0);
    figures.scopes = window->scopes;
    if (window->skipped.count > 0) figures.losses.push_back(window->skipped);
    devices = window->devices;
  }
  for (const auto& [index, memory] : gauges->devices) {
    DeviceStats& device = devices[index];
    const int64_t busy_ns = device.busy_ns;
    device = memory;
    device.busy_ns = busy_ns;
  }
  for (auto& [index, device] : devices) {
    device.index = index;
    device.traced_ns = window == nullptr ? 0 : window->traced_ns;
    device.busy_ns = std::min(device.busy_ns, device.traced_ns);
    figures.devices.push_back(device);
  }
  return figures;
}

}  // namespace gpuscope::runtime
