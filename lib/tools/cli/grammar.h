// The program's commands, options and arguments, as plain data. main.cc derives this from the
// parser's own definitions, so that help, suggestions and completion always match the parser, and
// yet need not include CLI11.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuscope::cli {

// What shell completion offers for a value. kNone is a flag, and kFree is arbitrary text.
enum class ValueKind : uint8_t { kNone, kFree, kChoice, kFile, kFolder, kProgram, kCommand };

struct Parameter {
  ValueKind kind() const;
  std::vector<std::string> choices() const;

  std::vector<std::string> names;  // of an option, with dashes: "-o", "--output"
  std::string value;               // "FILE", or choices: "auto|always|never"; empty for a flag
  std::string help;
  bool required = false;
  bool repeats = false;
};

struct Grammar {
  // Null if there is none.
  const Grammar* FindCommand(absl::string_view word) const;
  const Parameter* FindOption(absl::string_view word) const;
  std::vector<std::string> CommandNames() const;
  std::vector<std::string> OptionNames() const;

  std::string name;
  std::string summary;
  std::string footer;  // sections: a heading on a line of its own, then indented lines
  std::vector<Parameter> arguments;
  std::vector<Parameter> options;
  std::vector<Grammar> commands;
};

// `command` is `program` or one of its commands.
std::string HelpText(const Grammar& program, const Grammar& command);

// The error message for an option or argument that `command` does not accept, with a suggestion.
std::string UnknownWordError(const Grammar& program, const Grammar& command,
                             absl::string_view word);

std::string BashCompletion(const Grammar& program);
std::string ZshCompletion(const Grammar& program);
std::string FishCompletion(const Grammar& program);

}  // namespace gpuscope::cli
