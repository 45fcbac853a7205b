#include "core/base/settings.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "core/base/unquoted.h"

namespace gpuscope::base {
namespace {

absl::string_view Trimmed(const char* value) { return Unquoted(absl::NullSafeStringView(value)); }

std::string LowerCaseWithoutSpaces(absl::string_view text) {
  std::string word = absl::AsciiStrToLower(text);
  word.erase(std::remove_if(word.begin(), word.end(), absl::ascii_isspace), word.end());
  return word;
}

bool IsOneOf(absl::string_view word, std::initializer_list<absl::string_view> words) {
  return absl::c_linear_search(words, word);
}

std::optional<bool> ParseSwitch(absl::string_view word) {
  if (IsOneOf(word, {"0", "false", "off", "no"})) return false;
  if (IsOneOf(word, {"1", "true", "on", "yes"})) return true;
  return std::nullopt;
}

std::optional<Mode> ParseMode(absl::string_view word) {
  if (const std::optional<bool> on = ParseSwitch(word)) return *on ? Mode::kWholeRun : Mode::kOff;
  if (word == "manual") return Mode::kManual;
  if (word == "flight") return Mode::kFlight;
  return std::nullopt;
}

std::optional<bool> ParseWantsJson(absl::string_view word) {
  bool pb = false;
  bool json = false;
  for (const absl::string_view format : absl::StrSplit(word, ',', absl::SkipEmpty())) {
    if (format != "pb" && format != "json") return std::nullopt;
    (format == "pb" ? pb : json) = true;
  }
  return pb ? std::optional(json) : std::nullopt;
}

std::optional<ApiCalls> ParseApiCalls(absl::string_view word) {
  if (word == "none") return ApiCalls::kNone;
  if (word == "launches") return ApiCalls::kLaunches;
  if (word == "default") return ApiCalls::kDefault;
  if (word == "all") return ApiCalls::kAll;
  return std::nullopt;
}

std::optional<bool> ParseWantsWholeGraphs(absl::string_view word) {
  return IsOneOf(word, {"nodes", "whole"}) ? std::optional(word == "whole") : std::nullopt;
}

std::optional<bool> ParseWantsLean(absl::string_view word) {
  return IsOneOf(word, {"default", "lean"}) ? std::optional(word == "lean") : std::nullopt;
}

// K, KB and KiB all mean 1024, and so on up.
std::optional<uint64_t> ParseBytes(absl::string_view word, uint64_t min_bytes, uint64_t max_bytes) {
  absl::ConsumeSuffix(&word, "b");
  const bool needs_prefix = absl::ConsumeSuffix(&word, "i");
  const size_t prefix = word.empty() ? word.npos : absl::string_view("kmgt").find(word.back());
  double unit = 1;
  if (prefix != word.npos) {
    unit = static_cast<double>(uint64_t{1024} << (10 * prefix));
    word.remove_suffix(1);
  } else if (needs_prefix) {
    return std::nullopt;
  }
  double number = 0;
  if (!absl::SimpleAtod(word, &number)) return std::nullopt;
  const double bytes = number * unit;
  const bool in_range =
      bytes >= static_cast<double>(min_bytes) && bytes <= static_cast<double>(max_bytes);
  return in_range ? std::optional(static_cast<uint64_t>(bytes)) : std::nullopt;
}

std::optional<int64_t> ParseNanoseconds(absl::string_view word) {
  absl::Duration duration;
  if (!absl::ParseDuration(word, &duration)) return std::nullopt;
  if (duration < absl::ZeroDuration() || duration > absl::Hours(24 * 365)) return std::nullopt;
  return absl::ToInt64Nanoseconds(duration);
}

// The cheapest set that still gives every scope its GPU time, and idle time its cause.
void UseLeanDefaults(Settings& settings) {
  settings.api_calls = ApiCalls::kLaunches;
  settings.whole_graphs = true;
  for (const Detail detail :
       {Detail::kSyncs, Detail::kMemory, Detail::kStacks, Detail::kNvml, Detail::kOverhead}) {
    settings.left_out.Add(detail);
  }
}

// GPUSCOPE_SKIP replaces the list that GPUSCOPE_DETAIL chose, if it has any valid word. Unknown
// words are reported as a problem, and the other words still apply.
void ReadSkipped(const Environment& environment, Settings& settings) {
  const std::string text = absl::AsciiStrToLower(Trimmed(environment("GPUSCOPE_SKIP")));
  std::vector<absl::string_view> unknown;
  DetailSet skipped;
  for (const absl::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(",; \t\r\n\"'"), absl::SkipEmpty())) {
    if (const std::optional<Detail> detail = DetailNamed(word);
        detail && *detail <= kLastSkippable) {
      skipped.Add(*detail);
    } else if (word != "none") {
      unknown.push_back(word);
      continue;
    }
    settings.left_out = skipped;
  }
  if (unknown.empty()) return;
  std::string accepted;
  for (int i = 0; i <= static_cast<int>(kLastSkippable); ++i) {
    absl::StrAppend(&accepted, i == 0 ? "" : ", ", DetailName(static_cast<Detail>(i)));
  }
  settings.problems.push_back(
      absl::StrCat("GPUSCOPE_SKIP: \"", absl::StrJoin(unknown, ",").substr(0, 80),
                   "\" is not understood; accepted: a list of ", accepted, "; ignoring it"));
}

void LeaveOutCalls(Settings& settings) {
  if (settings.api_calls == ApiCalls::kLaunches) settings.left_out.Add(Detail::kOtherCalls);
  if (settings.api_calls != ApiCalls::kNone) return;
  // Stacks are attached to calls, and a sync record needs its call to tell a wait from a poll.
  for (const Detail detail : {Detail::kCalls, Detail::kStacks, Detail::kSyncs})
    settings.left_out.Add(detail);
}

void ReadTriggers(const Environment& environment, Settings& settings) {
  const char* const value = environment("GPUSCOPE_TRIGGER");
  absl::string_view text = Trimmed(value);
  if (text.empty()) return;
  if (settings.mode != Mode::kFlight) {
    settings.problems.emplace_back("GPUSCOPE_TRIGGER needs GPUSCOPE=flight; ignoring it");
    return;
  }
  // In "a>1s","b>1s" the first and last quotation marks are not a pair, so they must stay.
  const absl::string_view whole = absl::StripAsciiWhitespace(value);
  if (text.find(whole[0]) != text.npos) text = whole;
  settings.triggers = ParseTriggerRules(text, settings.problems);
}

// The variables that one launcher sets. Where two are listed, the first that is set is used.
struct Launcher {
  const char* rank;
  const char* world_size[2];
  const char* host[2];
};

// Innermost first: torchrun and mpirun are often started by Slurm.
constexpr Launcher kLaunchers[] = {
    {"RANK", {"WORLD_SIZE"}, {}},
    {"OMPI_COMM_WORLD_RANK", {"OMPI_COMM_WORLD_SIZE"}, {"PMIX_HOSTNAME"}},
    {"PMI_RANK", {"PMI_SIZE"}, {"PMI_HOSTNAME", "MPIR_CVAR_CH3_INTERFACE_HOSTNAME"}},
    {"SLURM_PROCID", {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}, {"SLURMD_NODENAME"}}};

// Rank, world size and host must come from the same launcher. When Slurm starts mpirun, for
// example, Slurm's variables describe the mpirun process, which may be on another host.
void ReadRankAndHost(const Environment& environment, Settings& settings) {
  const auto first_set = [&](const char* const(&variables)[2]) {
    for (const char* variable : variables) {
      const absl::string_view text = variable == nullptr ? "" : Trimmed(environment(variable));
      if (!text.empty()) return text;
    }
    return absl::string_view();
  };
  for (const Launcher& launcher : kLaunchers) {
    uint32_t rank = 0;
    if (!absl::SimpleAtoi(Trimmed(environment(launcher.rank)), &rank)) continue;
    settings.rank = rank;
    uint32_t size = 0;
    if (absl::SimpleAtoi(first_set(launcher.world_size), &size) && size > rank) {
      settings.world_size = size;
    }
    settings.host = std::string(first_set(launcher.host).substr(0, 255));
    return;
  }
}

}  // namespace

std::string ReadPath(const Environment& environment, const char* variable) {
  const absl::string_view path = Trimmed(environment(variable));
  const char* const home = environment("HOME");
  // No shell expands the tilde in a unit file or a container's settings.
  if (home != nullptr && (path == "~" || path.substr(0, 2) == "~/")) {
    return absl::StrCat(home, path.substr(1));
  }
  return std::string(path);
}

Settings ReadSettings(const Environment& environment) {
  Settings settings;
  const auto read = [&](const char* variable, auto& setting, auto parse, absl::string_view accepted,
                        absl::string_view outcome) {
    const absl::string_view text = Trimmed(environment(variable));
    if (text.empty()) return;
    if (const auto value = parse(LowerCaseWithoutSpaces(text))) {
      setting = *value;
    } else {
      settings.problems.push_back(absl::StrCat(variable, "=\"", text.substr(0, 80),
                                               "\" is not understood; accepted: ", accepted, "; ",
                                               outcome));
    }
  };
  const auto bytes_between = [](uint64_t min_bytes, uint64_t max_bytes) {
    return [=](absl::string_view word) { return ParseBytes(word, min_bytes, max_bytes); };
  };
  constexpr absl::string_view kTimes = "a time with a unit, such as 500ms, 30s, 5m or 1h";

  read("GPUSCOPE", settings.mode, ParseMode,
       "0 (false, off, no), 1 (true, on, yes), manual, flight", "staying off");
  if (settings.mode == Mode::kOff) return settings;
  read("GPUSCOPE_FORMAT", settings.write_json, ParseWantsJson, "\"pb,json\" or \"pb\"",
       "using pb,json");
  read("GPUSCOPE_MEMORY", settings.memory_bytes, bytes_between(8 << 20, uint64_t{16} << 30),
       "a size from 8MiB to 16GiB", "using 64MiB");
  read("GPUSCOPE_DISK", settings.disk_bytes, bytes_between(1 << 20, uint64_t{1024} << 40),
       "a size from 1MiB to 1024TiB", "using 4GiB");
  read("GPUSCOPE_DELAY", settings.delay_ns, ParseNanoseconds, kTimes, "using no delay");
  read("GPUSCOPE_DURATION", settings.duration_ns, ParseNanoseconds, kTimes, "using no limit");
  bool lean = false;
  read("GPUSCOPE_DETAIL", lean, ParseWantsLean, "default, lean", "using default");
  if (lean) UseLeanDefaults(settings);
  read("GPUSCOPE_API_CALLS", settings.api_calls, ParseApiCalls, "default, all, launches, none",
       lean ? "using launches" : "using default");
  ReadSkipped(environment, settings);
  LeaveOutCalls(settings);
  read("GPUSCOPE_GRAPHS", settings.whole_graphs, ParseWantsWholeGraphs, "nodes, whole",
       lean ? "using whole" : "using nodes");
  read("GPUSCOPE_HARDWARE_TRACE", settings.hardware_trace, ParseSwitch,
       "0 (false, off, no), 1 (true, on, yes)", "leaving it off");
  read("GPUSCOPE_PYTHON_IMPORT", settings.imports_python_package, ParseSwitch,
       "0 (false, off, no), 1 (true, on, yes)", "leaving it off");
  const auto at_least_100ms = [](absl::string_view word) {
    const std::optional<int64_t> ns = ParseNanoseconds(word);
    return ns >= 100'000'000 ? ns : std::nullopt;
  };
  constexpr absl::string_view kPeriods = "a time of 100ms or more, with a unit, such as 30s or 5m";
  read("GPUSCOPE_WINDOW", settings.window_ns, at_least_100ms, kPeriods, "using 10s");
  read("GPUSCOPE_COOLDOWN", settings.cooldown_ns, ParseNanoseconds, kTimes, "using 10s");
  read("GPUSCOPE_METRICS_PERIOD", settings.metrics_period_ns, at_least_100ms, kPeriods,
       "using 10s");
  ReadTriggers(environment, settings);
  read("GPUSCOPE_ROTATE", settings.rotate, ParseSwitch, "0 (false, off, no), 1 (true, on, yes)",
       "leaving it off");
  if (settings.mode != Mode::kFlight && std::exchange(settings.rotate, false)) {
    settings.problems.emplace_back("GPUSCOPE_ROTATE needs GPUSCOPE=flight; ignoring it");
  }
  if (settings.mode == Mode::kFlight && (settings.delay_ns > 0 || settings.duration_ns > 0)) {
    settings.delay_ns = settings.duration_ns = 0;
    settings.problems.emplace_back(
        "GPUSCOPE=flight always records; ignoring GPUSCOPE_DELAY and GPUSCOPE_DURATION");
  }
  settings.metrics_path = ReadPath(environment, "GPUSCOPE_METRICS");
  settings.output_folder = ReadPath(environment, "GPUSCOPE_OUTPUT");
  settings.cupti_path = ReadPath(environment, "GPUSCOPE_CUPTI");
  ReadRankAndHost(environment, settings);
  return settings;
}

}  // namespace gpuscope::base
