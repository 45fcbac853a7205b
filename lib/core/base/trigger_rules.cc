#include "core/base/trigger_rules.h"

#include <csignal>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "core/base/unquoted.h"

namespace gpuscope::base {
namespace {

constexpr size_t kMaxRules = 64;

// Leaves out the signals that report a fault or ask the program to end, which must keep their
// effect.
constexpr std::pair<absl::string_view, int> kSignals[] = {
    {"usr1", SIGUSR1}, {"usr2", SIGUSR2},   {"hup", SIGHUP}, {"quit", SIGQUIT},
    {"urg", SIGURG},   {"winch", SIGWINCH}, {"pwr", SIGPWR}};

std::string NormalizedToken(absl::string_view text) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(Unquoted(text)),
                             {{" ", ""}, {"\t", ""}, {"×", "x"}, {"µ", "u"}, {"μ", "u"}});
}

// 0 unless `word` names a signal that a rule may use.
int SignalNumber(absl::string_view word) {
  absl::ConsumePrefix(&word, "sig");
  const int base = absl::ConsumePrefix(&word, "rtmin")   ? SIGRTMIN
                   : absl::ConsumePrefix(&word, "rtmax") ? SIGRTMAX
                                                         : 0;
  int offset = 0;
  const bool is_number = word.empty() || absl::SimpleAtoi(word, &offset);
  const int64_t number = is_number ? int64_t{base} + offset : 0;
  if (number >= SIGRTMIN && number <= SIGRTMAX) return static_cast<int>(number);
  for (const auto& [name, signal] : kSignals) {
    if (base == 0 && (word == name || number == signal)) return signal;
  }
  return 0;
}

absl::Status AddSignal(absl::string_view rule, absl::string_view value, TriggerRules& rules) {
  if (rules.signal != 0) return absl::InvalidArgumentError("only one signal can be chosen");
  rules.signal = SignalNumber(NormalizedToken(value));
  if (rules.signal == 0) {
    return absl::InvalidArgumentError(
        "accepted signals: USR1, USR2, HUP, QUIT, URG, WINCH, PWR, RTMIN+n, or their numbers");
  }
  rules.signal_text = std::string(rule);
  return absl::OkStatus();
}

absl::Status ReadLimit(absl::string_view limit, ScopeRule& rule) {
  absl::ConsumePrefix(&limit, "=");
  if (absl::ConsumeSuffix(&limit, "x")) {
    const bool valid = absl::SimpleAtod(limit, &rule.median_multiple) && rule.median_multiple > 1 &&
                       rule.median_multiple <= 1e6;
    return valid ? absl::OkStatus()
                 : absl::InvalidArgumentError("a multiple of the median is over 1, such as 3x");
  }
  absl::Duration budget;
  if (!absl::ParseDuration(std::string(limit), &budget) || budget < absl::Nanoseconds(1) ||
      budget > absl::Hours(24 * 365)) {
    return absl::InvalidArgumentError(
        "a limit is a time with a unit, such as 50ms, or a multiple of the median, such as 3x");
  }
  rule.budget_ns = absl::ToInt64Nanoseconds(budget);
  return absl::OkStatus();
}

absl::Status AddSlowStep(absl::string_view text, std::optional<absl::string_view> limit,
                         TriggerRules& rules) {
  constexpr double kDefaultMultiple = 1.5;
  constexpr int64_t kDefaultExcessNs = 5'000'000;
  if (rules.slow_step) return absl::InvalidArgumentError("only one rule can be named slow");
  ScopeRule read{"", "", limit ? 0 : kDefaultExcessNs, limit ? 1 : kDefaultMultiple};
  if (limit && !ReadLimit(NormalizedToken(*limit), read).ok())
    return absl::InvalidArgumentError("accepted: slow, slow=3x, slow=20ms");
  rules.slow_step = {std::string(text), read.median_multiple, read.budget_ns};
  return absl::OkStatus();
}

// In "a>5ms b>1s", which lacks a comma, "a>5ms b" would otherwise be taken for the name of a scope,
// and the rule would never fire.
bool ContainsAnotherRule(absl::string_view name) {
  const std::string word = NormalizedToken(name);
  const size_t mark = word.rfind('>');
  return (mark != word.npos && mark + 1 < word.size() && absl::ascii_isdigit(word[mark + 1])) ||
         absl::EqualsIgnoreCase(name, "crash hang") || absl::EqualsIgnoreCase(name, "slow hang");
}

absl::Status AddRule(absl::string_view text, TriggerRules& rules) {
  if (NormalizedToken(text) == "crash") {
    rules.crash = true;
    return absl::OkStatus();
  }
  const size_t equals = text.find_first_of("=:");
  const size_t mark = text.rfind('>');
  // "slow>3x" is the rule for a scope named slow.
  if (mark == text.npos && NormalizedToken(text.substr(0, equals)) == "slow") {
    return AddSlowStep(
        text, equals == text.npos ? std::nullopt : std::optional(text.substr(equals + 1)), rules);
  }
  const bool is_signal = equals != text.npos && NormalizedToken(text.substr(0, equals)) == "signal";
  if (is_signal && mark == text.npos) return AddSignal(text, text.substr(equals + 1), rules);
  const absl::string_view name = absl::StripAsciiWhitespace(text.substr(0, mark));
  if (mark == text.npos || Unquoted(name).empty()) {
    return absl::InvalidArgumentError(
        "accepted: SCOPE>50ms, SCOPE>3x, slow, hang>30s, signal=USR2, crash (in a shell, > needs "
        "quotes)");
  }
  if (is_signal || ContainsAnotherRule(name)) {
    return absl::InvalidArgumentError("put commas between rules");
  }
  ScopeRule rule{std::string(text), std::string(Unquoted(name))};
  if (absl::Status status = ReadLimit(NormalizedToken(text.substr(mark + 1)), rule); !status.ok()) {
    return status;
  }
  if (!absl::EqualsIgnoreCase(name, "hang")) {
    rules.scopes.push_back(std::move(rule));
  } else if (rule.budget_ns < absl::ToInt64Nanoseconds(absl::Seconds(1)) || rules.hang_ns != 0) {
    return absl::InvalidArgumentError("hang takes one time, of 1s or more");
  } else {
    rules.hang_ns = rule.budget_ns;
    rules.hang_text = std::move(rule.text);
  }
  return absl::OkStatus();
}

}  // namespace

TriggerRules ParseTriggerRules(absl::string_view text, std::vector<std::string>& problems) {
  TriggerRules rules;
  size_t count = 0;
  for (const absl::string_view part :
       absl::StrSplit(text, absl::ByAnyChar(",;\n"), absl::SkipWhitespace())) {
    if (++count > kMaxRules) {
      problems.push_back(
          absl::StrCat("GPUSCOPE_TRIGGER has over ", kMaxRules, " rules; ignoring the later ones"));
      break;
    }
    if (const absl::Status status = AddRule(Unquoted(part), rules); !status.ok()) {
      problems.push_back(absl::StrCat("GPUSCOPE_TRIGGER: \"", Unquoted(part).substr(0, 80),
                                      "\" is not understood; ", status.message(),
                                      "; ignoring that rule"));
    }
  }
  return rules;
}

}  // namespace gpuscope::base
