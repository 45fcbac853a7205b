#include "tools/cli/inputs/time_range.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "core/base/text.h"

namespace gpuscope::cli {
namespace {

absl::StatusOr<int64_t> ParseTime(absl::string_view option, const std::string& text,
                                  int64_t default_ns) {
  if (text.empty()) return default_ns;
  // Accepts times pasted from a viewer, which have a space and either Unicode character for micro.
  const std::string word = absl::StrReplaceAll(absl::AsciiStrToLower(text),
                                               {{" ", ""}, {"\xC2\xB5", "u"}, {"\xCE\xBC", "u"}});
  absl::Duration duration;
  if (!absl::ParseDuration(word, &duration) || duration < absl::ZeroDuration()) {
    return absl::InvalidArgumentError(absl::StrCat(
        option, " ", text,
        ": give a time from the start of the trace with its unit, such as 1.5s or 200ms"));
  }
  return std::min(absl::ToInt64Nanoseconds(duration), format::kMaxTimeNs);
}

}  // namespace

absl::StatusOr<TimeRange> TimeRange::Parse(const std::string& from, const std::string& to) {
  const absl::StatusOr<int64_t> from_ns = ParseTime("--from", from, 0);
  if (!from_ns.ok()) return from_ns.status();
  const absl::StatusOr<int64_t> to_ns = ParseTime("--to", to, format::kMaxTimeNs);
  if (!to_ns.ok()) return to_ns.status();
  if (!to.empty() && *to_ns <= *from_ns) {
    return absl::InvalidArgumentError(
        absl::StrCat("--to ", to, " is not after ", from.empty() ? "the start" : "--from ", from));
  }
  return TimeRange{*from_ns, *to_ns};
}

absl::StatusOr<model::Window> TimeRange::ToWindow(format::Interval extent) const {
  if (from_ns > 0 && from_ns >= extent.duration_ns) {
    return absl::OutOfRangeError(absl::StrCat("--from ", base::FormatDuration(from_ns),
                                              " is past the end of the trace, which lasts ",
                                              base::FormatDuration(extent.duration_ns)));
  }
  return model::Window{from_ns == 0 ? 0 : extent.start_ns + from_ns,
                       to_ns >= extent.duration_ns ? format::kMaxTimeNs : extent.start_ns + to_ns};
}

}  // namespace gpuscope::cli
