// Formats the program's help pages, and the error for an unknown command or option.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/suggestion.h"
#include "tools/cli/grammar.h"
#include "tools/report/text/table.h"

namespace gpuscope::cli {
namespace {

using absl::StrCat;

std::string Heading(absl::string_view text) {
  return report::Painted(report::Tone::kHeading, text);
}

std::string Entry(const std::string& term, const std::string& help) {
  constexpr size_t kHelpColumn = 24;
  std::string text = StrCat("  ", term);
  if (text.size() + 2 <= kHelpColumn) {
    text.resize(kHelpColumn, ' ');
    return report::Wrapped(text + help, kHelpColumn);
  }
  return StrCat(text, "\n", report::Wrapped(std::string(kHelpColumn, ' ') + help, kHelpColumn));
}

std::string Section(absl::string_view heading, const std::string& entries) {
  return entries.empty() ? "" : StrCat("\n", Heading(heading), "\n", entries);
}

std::string Usage(const Grammar& program, const Grammar& command) {
  if (&command == &program) return StrCat(program.name, " COMMAND [OPTION...]");
  std::string text = StrCat(program.name, " ", command.name, " [OPTION...]");
  for (const Parameter& option : command.options) {
    if (option.required) absl::StrAppend(&text, " ", option.names[0], " ", option.value);
  }
  for (const Parameter& argument : command.arguments) {
    const std::string term = StrCat(argument.value, argument.repeats ? "..." : "");
    absl::StrAppend(&text, " ",
                    argument.kind() == ValueKind::kProgram ? "-- PROGRAM [ARGUMENT...]"
                    : argument.required                    ? term
                                                           : StrCat("[", term, "]"));
  }
  return text;
}

// Not wrapped: examples must survive being copied.
std::string Footer(const std::string& footer) {
  std::string text;
  for (const absl::string_view line : absl::StrSplit(footer, '\n', absl::SkipEmpty()))
    absl::StrAppend(&text, line[0] == ' ' ? std::string(line) : "\n" + Heading(line), "\n");
  return text;
}

}  // namespace

std::string HelpText(const Grammar& program, const Grammar& command) {
  std::string commands, arguments, options;
  for (const Grammar& inner : command.commands) commands += Entry(inner.name, inner.summary);
  for (const Parameter& argument : command.arguments)
    arguments += Entry(argument.value, argument.help);
  for (const Parameter& option : command.options) {
    const absl::string_view space = option.value.empty() ? "" : " ";
    options += Entry(StrCat(absl::StrJoin(option.names, ", "), space, option.value), option.help);
  }
  return StrCat(report::Wrapped(command.summary + ".", 0), "\n", Heading("Usage:"), " ",
                Usage(program, command), "\n", Section("Commands:", commands),
                Section("Arguments:", arguments), Section("Options:", options),
                Footer(command.footer));
}

std::string UnknownWordError(const Grammar& program, const Grammar& command,
                             absl::string_view word) {
  const bool is_option = word.size() > 1 && word[0] == '-';
  if (is_option) word = word.substr(0, word.find('='));
  const bool at_top = &command == &program;
  base::Suggestion suggestion(word);
  for (const std::string& name : command.CommandNames()) suggestion.Consider(name);
  for (const std::string& name : command.OptionNames()) suggestion.Consider(name);
  std::string hint = suggestion.Text();
  if (hint.empty())
    hint = StrCat("; see ", program.name, at_top ? "" : " " + command.name, " --help");
  if (is_option)
    return StrCat(at_top ? "there is" : command.name + " has", " no option ", word, hint);
  return at_top ? StrCat("there is no command ", word, hint)
                : StrCat(command.name, " has no use for the argument ", word, hint);
}

}  // namespace gpuscope::cli
