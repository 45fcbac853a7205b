#include "runtime/off_cpu/scheduler_files.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/base/files.h"

namespace gpuscope::runtime {
namespace {

std::optional<int64_t> NumberAfter(absl::string_view text, absl::string_view label) {
  const size_t found = text.find(label);
  if (found == text.npos) return std::nullopt;
  text.remove_prefix(found + label.size());
  int64_t number = 0;
  if (!absl::SimpleAtoi(text.substr(0, text.find_first_of(" \n")), &number) || number < 0) {
    return std::nullopt;
  }
  return number;
}

}  // namespace

std::optional<int64_t> ParseRunDelayNs(absl::string_view text) { return NumberAfter(text, " "); }

std::optional<int64_t> ParseThrottledNs(absl::string_view text) {
  const std::optional<int64_t> microseconds = NumberAfter(text, "\nthrottled_usec ");
  if (microseconds) return std::min(*microseconds, INT64_MAX / 1000) * 1000;
  return NumberAfter(text, "\nthrottled_time ");  // version 1 of cgroups
}

// A container often has its own cgroup mounted as the root, under a path that says otherwise.
std::vector<std::string> CpuStatPaths(absl::string_view cgroups) {
  std::vector<std::string> paths;
  for (const absl::string_view line : absl::StrSplit(cgroups, '\n')) {
    const std::vector<absl::string_view> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3) continue;
    const std::vector<absl::string_view> controllers = absl::StrSplit(fields[1], ',');
    if (!fields[1].empty() && !absl::c_linear_search(controllers, "cpu")) continue;
    const absl::string_view root = fields[1].empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    if (fields[2] != "/") paths.push_back(absl::StrCat(root, fields[2], "/cpu.stat"));
    paths.push_back(absl::StrCat(root, "/cpu.stat"));
  }
  return paths;
}

TimeCounter TimeCounter::RunDelay(uint32_t thread) {
  char path[64];
  absl::SNPrintF(path, sizeof path, "/proc/self/task/%d/schedstat", thread);
  return {path, ParseRunDelayNs};
}

TimeCounter TimeCounter::Throttled() {
  for (const std::string& path : CpuStatPaths(base::ReadSmallFile("/proc/self/cgroup"))) {
    if (TimeCounter counter(path.c_str(), ParseThrottledNs); counter.Read()) return counter;
  }
  return {};
}

// The calls are raw, since tools in the host that follow descriptors must not take these for the
// host's.
TimeCounter::TimeCounter(const char* path, Parser parse)
    : fd_(syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC)),
      parse_(parse),
      total_ns_(Read().value_or(0)) {}

TimeCounter& TimeCounter::operator=(TimeCounter&& other) noexcept {
  std::swap(fd_, other.fd_);
  std::swap(parse_, other.parse_);
  std::swap(total_ns_, other.total_ns_);
  return *this;
}

TimeCounter::~TimeCounter() {
  if (fd_ >= 0) syscall(SYS_close, fd_);
}

std::optional<int64_t> TimeCounter::Read() const {
  char text[512] = {};
  const long size = fd_ < 0 ? 0 : syscall(SYS_pread64, fd_, text, sizeof text, 0L);
  return size <= 0 ? std::nullopt : parse_({text, static_cast<size_t>(size)});
}

int64_t TimeCounter::TakeNs() {
  const int64_t total_ns = Read().value_or(total_ns_);
  return std::max(total_ns - std::exchange(total_ns_, total_ns), int64_t{0});
}

}  // namespace gpuscope::runtime
