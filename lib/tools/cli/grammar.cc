#include "tools/cli/grammar.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace gpuscope::cli {

ValueKind Parameter::kind() const {
  if (value.empty()) return ValueKind::kNone;
  if (absl::StrContains(value, '|')) return ValueKind::kChoice;
  if (value == "DIR") return ValueKind::kFolder;
  if (value == "PROGRAM") return ValueKind::kProgram;
  if (value == "COMMAND") return ValueKind::kCommand;
  // Every other argument is a trace.
  return value == "FILE" || names.empty() ? ValueKind::kFile : ValueKind::kFree;
}

std::vector<std::string> Parameter::choices() const { return absl::StrSplit(value, '|'); }

const Grammar* Grammar::FindCommand(absl::string_view word) const {
  const auto found = absl::c_find_if(commands, [&](const Grammar& c) { return c.name == word; });
  return found == commands.end() ? nullptr : &*found;
}

const Parameter* Grammar::FindOption(absl::string_view word) const {
  const auto found = absl::c_find_if(
      options, [&](const Parameter& option) { return absl::c_linear_search(option.names, word); });
  return found == options.end() ? nullptr : &*found;
}

std::vector<std::string> Grammar::CommandNames() const {
  std::vector<std::string> names;
  names.reserve(commands.size());
  for (const Grammar& command : commands) names.push_back(command.name);
  return names;
}

std::vector<std::string> Grammar::OptionNames() const {
  std::vector<std::string> names;
  for (const Parameter& option : options)
    names.insert(names.end(), option.names.begin(), option.names.end());
  return names;
}

}  // namespace gpuscope::cli
