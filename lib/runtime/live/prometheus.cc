#include "runtime/live/prometheus.h"

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "core/base/clock.h"
#include "core/base/text.h"

namespace gpuscope::runtime {
namespace {

using absl::StrCat;

constexpr size_t kPieceBytes = 32 << 10;

// ,name="value"
std::string Label(absl::string_view name, absl::string_view value) {
  const std::string escaped =
      absl::StrReplaceAll(base::ValidUtf8(value), {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}});
  return StrCat(",", name, "=\"", escaped, "\"");
}

std::string Seconds(int64_t ns) {
  return absl::StrFormat("%d.%09d", ns / base::kSecondNs, ns % base::kSecondNs);
}

// Short if that loses nothing.
std::string SampleText(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "+Inf" : "-Inf";
  std::string text = absl::StrFormat("%.15g", value);
  double read = 0;
  if (absl::SimpleAtod(text, &read) && read == value) return text;
  return absl::StrFormat("%.17g", value);
}

class MetricsPage {
 public:
  MetricsPage(std::string labels, TextSink write) : labels_(std::move(labels)), write_(write) {}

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
    if (text_.size() >= kPieceBytes) Flush();
  }

  void Flush() {
    write_(text_);
    text_.clear();
  }

 private:
  const std::string labels_;
  const TextSink write_;
  std::string name_;
  std::string heading_;
  std::string text_;
};

std::string ScopeLabels(const ScopeStats& scope) {
  const char* const kind = scope.kind == ScopeStats::Kind::kScope   ? "scope"
                           : scope.kind == ScopeStats::Kind::kRange ? "range"
                                                                    : "others";
  return Label("scope", scope.path) + Label("kind", kind);
}

void AddSummary(const ScopeStats& scope, const TimeStats& recent, const RunningTotal& all,
                MetricsPage& page) {
  if (all.count == 0) return;
  const std::string labels = ScopeLabels(scope);
  page.Series(labels + Label("quantile", "0.5"), recent.count > 0 ? Seconds(recent.p50_ns) : "NaN");
  page.Series(labels + Label("quantile", "0.99"),
              recent.count > 0 ? Seconds(recent.p99_ns) : "NaN");
  page.Series(labels, Seconds(all.ns), "_sum");
  page.Series(labels, all.count, "_count");
}

// Empty buckets are written too, or a sum over processes would not be cumulative.
void AddHistogram(const ScopeStats& scope, const RunningTotal& all,
                  const std::vector<std::string>& bound_labels, MetricsPage& page) {
  if (all.count == 0) return;
  const std::string labels = ScopeLabels(scope);
  uint64_t count = 0;
  for (size_t i = 0; i < all.buckets.size(); ++i) {
    count += all.buckets[i];
    page.Series(labels + bound_labels[i], count, "_bucket");
  }
  page.Series(labels, Seconds(all.ns), "_sum");
  page.Series(labels, all.count, "_count");
}

void AddHistograms(const std::vector<ScopeFigures>& scopes, MetricsPage& page) {
  std::vector<std::string> bounds;
  bounds.reserve(kBucketBoundsNs.size() + 1);
  for (const int64_t bound_ns : kBucketBoundsNs) {
    bounds.push_back(Label("le", SampleText(static_cast<double>(bound_ns) / 1e9)));
  }
  bounds.push_back(Label("le", "+Inf"));
  page.Family("scope_host_duration_seconds", "histogram",
              "Time on the host of each run of a scope.");
  for (const ScopeFigures& scope : scopes) AddHistogram(scope, scope.all_host, bounds, page);
  page.Family("scope_gpu_duration_seconds", "histogram",
              "GPU time of what each run of a scope launched.");
  for (const ScopeFigures& scope : scopes) AddHistogram(scope, scope.all_gpu, bounds, page);
}

// Prometheus keeps the word "counter" for what only grows, and its lint refuses it in a name.
void AddProgram(const ProgramFigures& program, MetricsPage& page) {
  page.Family("value", "gauge", "The last value that the program gave to gpuscope::Counter.");
  for (const auto& [name, value] : program.counters)
    page.Series(Label("name", name), SampleText(value));
  page.Family("value_overflow_updates_total", "counter",
              "Values that are not shown, since their names were past the limit.");
  page.Series("", program.overflow_updates);
  page.Family("tracked_bytes", "gauge", "Live blocks of each of the program's own allocators.");
  for (const auto& [allocator, bytes] : program.tracked_bytes)
    page.Series(Label("allocator", allocator), bytes);
  page.Family("tracked_incomplete", "gauge", "1 once a block or its free may have been missed.");
  page.Series("", program.tracked_incomplete ? 1 : 0);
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

void WritePrometheusText(const Figures& figures, const ProgramFigures& program,
                         const pb::Process& process, absl::string_view process_label,
                         int64_t unix_ns, TextSink write) {
  const std::string labels =
      StrCat(Label("process", process_label), Label("program", process.program()),
             process.has_rank() ? Label("rank", StrCat(process.rank())) : "");
  MetricsPage page(labels.substr(1), write);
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
  AddHistograms(figures.scopes, page);
  AddProgram(program, page);
  AddDevices(figures, page);
  page.Family("losses_total", "counter", "What was not recorded, by reason.");
  for (const LossStats& loss : figures.losses)
    page.Series(Label("reason", loss.reason), loss.count);
  page.Flush();
}

}  // namespace gpuscope::runtime
