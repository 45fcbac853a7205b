#include "runtime/live/prometheus.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "core/base/clock.h"
#include "core/base/text.h"

namespace gpuscope::runtime {
namespace {

using absl::StrCat;

// ,name="value"
std::string Label(absl::string_view name, absl::string_view value) {
  const std::string escaped =
      absl::StrReplaceAll(base::ValidUtf8(value), {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}});
  return StrCat(",", name, "=\"", escaped, "\"");
}

std::string Seconds(int64_t ns) {
  return absl::StrFormat("%d.%09d", ns / base::kSecondNs, ns % base::kSecondNs);
}

class MetricsPage {
 public:
  explicit MetricsPage(std::string labels) : labels_(std::move(labels)) {}

  // Begins a metric. Its heading is written only with its first series. node_exporter requires the
  // same help text in all files.
  void Family(absl::string_view name, absl::string_view type, absl::string_view help) {
    name_ = StrCat("gpuscope_", name);
    heading_ = StrCat("# HELP ", name_, " ", help, "\n# TYPE ", name_, " ", type, "\n");
  }

  void Series(absl::string_view labels, const absl::AlphaNum& value,
              absl::string_view suffix = "") {
    absl::StrAppend(&text_, std::exchange(heading_, {}), name_, suffix, "{", labels_, labels, "} ",
                    value, "\n");
  }

  std::string Finish() && { return std::move(text_); }

 private:
  const std::string labels_;
  std::string name_;
  std::string heading_;
  std::string text_;
};

void AddSummary(const ScopeStats& scope, const TimeStats& recent, const RunningTotal& all,
                MetricsPage& page) {
  if (all.count == 0) return;
  const char* const kind = scope.kind == ScopeStats::Kind::kScope   ? "scope"
                           : scope.kind == ScopeStats::Kind::kRange ? "range"
                                                                    : "others";
  const std::string labels = Label("scope", scope.path) + Label("kind", kind);
  page.Series(labels + Label("quantile", "0.5"), recent.count > 0 ? Seconds(recent.p50_ns) : "NaN");
  page.Series(labels + Label("quantile", "0.99"),
              recent.count > 0 ? Seconds(recent.p99_ns) : "NaN");
  page.Series(labels, Seconds(all.ns), "_sum");
  page.Series(labels, all.count, "_count");
}

void AddScopes(const std::vector<ScopeFigures>& scopes, MetricsPage& page) {
  page.Family("scope_host_seconds", "summary", "Time on the host of each run of a scope.");
  for (const ScopeFigures& scope : scopes) AddSummary(scope, scope.host, scope.all_host, page);
  page.Family("scope_gpu_seconds", "summary", "GPU time of what each run of a scope launched.");
  for (const ScopeFigures& scope : scopes) AddSummary(scope, scope.gpu, scope.all_gpu, page);
  page.Family("scope_overflow_runs_total", "counter",
              "Runs of scopes past the limit on names, which are shown together as (others).");
  const bool overflows = !scopes.empty() && scopes.back().kind == ScopeStats::Kind::kOthers;
  page.Series("", overflows ? scopes.back().all_host.count : 0);
}

void AddDevices(const Figures& figures, MetricsPage& page) {
  const std::vector<DeviceFigures>& devices = figures.devices;
  const auto labels = [](const DeviceFigures& device) {
    return Label("device", StrCat(device.index));
  };
  page.Family("device_info", "gauge", "The name of each device, by CUDA ordinal.");
  for (const auto& device : devices) page.Series(labels(device) + Label("name", device.name), 1);
  page.Family("device_busy_ratio", "gauge",
              "Share of the window in which this process's work ran.");
  for (const auto& device : devices) {
    if (device.traced_ns > 0) page.Series(labels(device), device.busy_share());
  }
  page.Family("device_busy_seconds_total", "counter", "Time in which this process's work ran.");
  for (const auto& device : devices) page.Series(labels(device), Seconds(device.all_busy_ns));
  page.Family("device_allocated_bytes", "gauge", "Live CUDA allocations of this process.");
  for (const auto& device : devices) {
    if (figures.knows_allocations) page.Series(labels(device), device.allocated_bytes);
  }
  page.Family("device_used_bytes", "gauge", "Memory in use as NVML last said.");
  for (const auto& device : devices) {
    const std::string by = Label("by", device.used_is_device_wide ? "device" : "process");
    if (device.used_bytes > 0) page.Series(labels(device) + by, device.used_bytes);
  }
  page.Family("device_capacity_bytes", "gauge", "All of the device's memory.");
  for (const auto& device : devices) page.Series(labels(device), device.capacity_bytes);
}

}  // namespace

std::string PrometheusText(const Figures& figures, const pb::Process& process,
                           absl::string_view process_label, int64_t unix_ns) {
  const std::string labels =
      StrCat(Label("process", process_label), Label("program", process.program()),
             process.has_rank() ? Label("rank", StrCat(process.rank())) : "");
  MetricsPage page(labels.substr(1));
  page.Family("process_info", "gauge", "The process that writes these figures.");
  page.Series(StrCat(Label("host", process.host()), Label("pid", StrCat(process.pid())),
                     Label("version", process.library_version())),
              1);
  page.Family("window_seconds", "gauge", "Time that quantiles and ratios cover.");
  page.Series("", Seconds(figures.window_ns));
  page.Family("window_end_timestamp_seconds", "gauge", "When that time ended.");
  page.Series("", Seconds(unix_ns - figures.age_ns));
  page.Family("incomplete", "gauge", "1 while figures are missing or records are being lost.");
  page.Series("", figures.note.empty() ? 0 : 1);
  AddScopes(figures.scopes, page);
  AddDevices(figures, page);
  page.Family("losses_total", "counter", "What was not recorded, by reason.");
  for (const LossStats& loss : figures.losses)
    page.Series(Label("reason", loss.reason), loss.count);
  return std::move(page).Finish();
}

}  // namespace gpuscope::runtime
