#include "tools/import/missing/diagnostics.h"

#include <initializer_list>
#include <optional>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace gpuscope::import {
namespace {

// `text` is in lower case.
bool Mentions(absl::string_view text, std::initializer_list<absl::string_view> phrases) {
  return absl::c_any_of(phrases, [&](auto phrase) { return absl::StrContains(text, phrase); });
}

// Nsight Systems also reports on what else it collects, most of which gpuscope does not read.
bool ConcernsOtherData(absl::string_view text) {
  return !Mentions(text, {"cuda event", "cupti event", "activity record"}) &&
         Mentions(text, {"nvtx", "sampl", "backtrace", "metrics", "os runtime", "ftrace", "perf ",
                         "schedul", "context switch", "unified memory", "opengl", "vulkan", "mpi ",
                         "cublas", "cudnn", "etw"});
}

std::optional<base::Loss> LossToldBy(Severity severity, absl::string_view text) {
  if (Mentions(text, {"terminating tracing", "exceeded max gpu buffer", "stopped by cupti",
                      "stopped by gpu profiler", "stopped early? = 1", "stopped early? = true",
                      "stopped unexpectedly"})) {
    return base::Loss::kProfilerStopped;
  }
  if (Mentions(text, {"dropped: 0", "dropped: \t0", "dropped 0 ", "lost: 0", "time range"}) ||
      absl::StartsWith(text, "0 ")) {
    return std::nullopt;
  }
  // Nsight Systems says these whenever a capture ends before the program does, or with work in
  // flight. If there is a hole in the trace, the launches show it.
  if (Mentions(text, {"might have been collected", "might be missing", "may be missing",
                      "incomplete cupti events"})) {
    return base::Loss::kProfilerWarning;
  }
  // An informational message can hold a path or a command line, and so any word.
  const bool is_on_records = severity != Severity::kInfo || Mentions(text, {" events", " records"});
  if (is_on_records && Mentions(text, {"dropped", " lost", "overflow", "unknown buffer",
                                       "could not parse", "allocate cupti buf"})) {
    return base::Loss::kProfilerDropped;
  }
  if (severity == Severity::kError && Mentions(text, {"cuda", "cupti"})) {
    return base::Loss::kProfilerWarning;
  }
  return std::nullopt;
}

}  // namespace

void Diagnostics::Add(Severity severity, absl::string_view message) {
  constexpr size_t kMaxMessageBytes = 300;
  message = absl::StripAsciiWhitespace(message).substr(0, kMaxMessageBytes);
  const std::string text = absl::AsciiStrToLower(message);
  if (ConcernsOtherData(text)) return;
  const std::optional<base::Loss> loss = LossToldBy(severity, text);
  if (loss) ++losses_[*loss];
  const bool is_on_tracing =
      Mentions(text, {"cupti", "driver", "injection", "roctracer", "rocprof"});
  if (loss && loss != base::Loss::kProfilerWarning) {
    Keep(kLost, message);
  } else if (severity == Severity::kError && (loss || is_on_tracing)) {
    Keep(kErrorOnTracing, message);
  } else if (loss) {
    Keep(kMayBeLost, message);
  } else if (severity != Severity::kInfo || Mentions(text, {"not supported"})) {
    Keep(is_on_tracing ? kWarningOnTracing : kAnyWarning, message);
  }
}

void Diagnostics::Merge(const Diagnostics& other) {
  for (const auto& [loss, count] : other.losses_) losses_[loss] += count;
  Keep(other.rank_, other.message_);
}

void Diagnostics::Keep(Rank rank, absl::string_view message) {
  if (rank <= rank_) return;
  rank_ = rank;
  message_ = std::string(message);
}

std::string Diagnostics::Explanation() const {
  return message_.empty() ? "" : absl::StrCat("\"", message_, "\"");
}

}  // namespace gpuscope::import
