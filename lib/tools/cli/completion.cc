// Generates the completion scripts for bash, zsh and fish. The names of commands and options are
// plain words, so only help texts need quoting.
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tools/cli/grammar.h"

namespace gpuscope::cli {
namespace {

using absl::StrAppend;
using absl::StrCat;
using absl::StrJoin;

// The words to offer for a parameter of kind kChoice or kCommand.
std::string CandidateWords(const Grammar& program, const Parameter& parameter) {
  return StrJoin(
      parameter.kind() == ValueKind::kCommand ? program.CommandNames() : parameter.choices(), " ");
}

constexpr absl::string_view kBash = R"sh(# bash completion for gpuscope
_gpuscope() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
  local command='' options='' values='' typed
  # Bash makes three words of --option=value.
  if [[ $word == = ]]; then
    word=
  elif [[ $before == = ]]; then
    before=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  for typed in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case $typed in
      @COMMANDS@) command=${command:-$typed} ;;
      --) options=none ;;
    esac
  done
  case $command in
@CASES@  esac
  [[ $values || $word != -* ]] || values=$options
  case ${values:-$arguments} in
    none) ;;
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    programs)
      if [[ ($before == -- || $before == "$command") && $word != */* ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$word")
      fi
      compopt -o default
      ;;
    *) mapfile -t COMPREPLY < <(compgen -W "${values:-$arguments}" -- "$word") ;;
  esac
}
complete -F _gpuscope gpuscope
)sh";

std::string BashValues(const Grammar& program, const Parameter& parameter) {
  switch (parameter.kind()) {
    case ValueKind::kFile:
      return "files";
    case ValueKind::kFolder:
      return "folders";
    case ValueKind::kProgram:
      return "programs";
    case ValueKind::kChoice:
    case ValueKind::kCommand:
      return StrCat("'", CandidateWords(program, parameter), "'");
    default:
      return "none";
  }
}

std::string BashCase(const Grammar& program, const Grammar& command, absl::string_view pattern,
                     const std::string& arguments) {
  std::string text = StrCat("    ", pattern, ")\n      local arguments=", arguments,
                            "\n      options=${options:-", StrJoin(command.OptionNames(), " "),
                            "}\n      [[ $options == none ]] || case $before in\n");
  for (const Parameter& option : command.options) {
    if (option.kind() == ValueKind::kNone) continue;
    StrAppend(&text, "        ", StrJoin(option.names, " | "),
              ") values=", BashValues(program, option), " ;;\n");
  }
  return text + "      esac\n      ;;\n";
}

// The script's last lines let it be sourced as well as loaded from $fpath.
constexpr absl::string_view kZsh = R"sh(#compdef gpuscope
_gpuscope() {
  local curcontext=$curcontext context state state_descr line
  local -A opt_args
  local -a subcommands=(@COMMANDS@
  )
  _arguments -C@OPTIONS@ \
    ':command:{_describe command subcommands}' '*:: :->command' && return
  [[ $state == command ]] || return
  case $words[1] in
@CASES@  esac
}
if [[ $funcstack[1] == _gpuscope ]]; then
  _gpuscope "$@"
else
  compdef _gpuscope gpuscope
fi
)sh";

std::string ZshText(const std::string& text) {
  return absl::StrReplaceAll(
      text, {{"'", R"('\'')"}, {"\\", "\\\\"}, {"[", "\\["}, {"]", "\\]"}, {":", "\\:"}});
}

// ":MESSAGE:ACTION"
std::string ZshValue(const Grammar& program, const Parameter& parameter) {
  switch (parameter.kind()) {
    case ValueKind::kNone:
      return "";
    case ValueKind::kFree:
      return StrCat(":", parameter.value, ": ");
    case ValueKind::kFile:
      return StrCat(":", parameter.value, ":_files");
    case ValueKind::kFolder:
      return StrCat(":", parameter.value, ":_files -/");
    case ValueKind::kProgram:
      return ":::program:{_normal}";
    default:
      return StrCat(":value:(", CandidateWords(program, parameter), ")");
  }
}

std::string ZshParameters(const Grammar& program, const Grammar& command) {
  constexpr absl::string_view kNextLine = " \\\n        '";
  std::string text;
  for (const Parameter& option : command.options) {
    for (const std::string& name : option.names) {
      const char* const separator = option.value.empty()           ? ""
                                    : absl::StartsWith(name, "--") ? "="
                                                                   : "+";
      StrAppend(&text, kNextLine, "(", StrJoin(option.names, " "), ")", name, separator, "[",
                ZshText(option.help), "]", ZshValue(program, option), "'");
    }
  }
  for (const Parameter& argument : command.arguments)
    StrAppend(&text, kNextLine, argument.repeats ? "*" : "", ZshValue(program, argument), "'");
  return text;
}

constexpr absl::string_view kFish = R"sh(# fish completion for gpuscope
# Whether the command on the line is this one; with no argument, whether there is none yet.
function __gpuscope_in
    for word in (commandline -opc)
        if contains -- $word @COMMANDS@
            test $word = "$argv"
            return
        end
    end
    test -z "$argv"
end

function __gpuscope_program
    set -l words (commandline -opc)
    set -l start (contains -i -- -- $words)
    or return
    set -e words[1..$start]
    complete -C (string join ' ' -- (string escape -- $words) (commandline -ct))
end

complete -c gpuscope -f
)sh";

std::string FishHelp(const std::string& text) {
  return StrCat(" -d '", absl::StrReplaceAll(text, {{"'", "\\'"}, {"\\", "\\\\"}}), "'\n");
}

std::string FishValues(const Grammar& program, const Parameter& parameter) {
  switch (parameter.kind()) {
    case ValueKind::kNone:
    case ValueKind::kFree:
      return " -f";
    case ValueKind::kFile:
      return " -F";
    case ValueKind::kFolder:
      return " -f -a '(__fish_complete_directories)'";
    case ValueKind::kProgram:
      return " -f -a '(__gpuscope_program)'";
    default:
      return StrCat(" -f -a '", CandidateWords(program, parameter), "'");
  }
}

std::string FishParameters(const Grammar& program, const Grammar& command,
                           const std::string& start) {
  std::string text;
  for (const Parameter& option : command.options) {
    text += start;
    for (const std::string& name : option.names) {
      const bool is_long = absl::StartsWith(name, "--");
      StrAppend(&text, is_long ? " -l " : " -s ", name.substr(is_long ? 2 : 1));
    }
    if (!option.value.empty()) StrAppend(&text, " -r", FishValues(program, option));
    text += FishHelp(option.help);
  }
  if (!command.arguments.empty())
    StrAppend(&text, start, FishValues(program, command.arguments[0]), "\n");
  return text;
}

}  // namespace

std::string BashCompletion(const Grammar& program) {
  std::string cases =
      BashCase(program, program, "''", StrCat("'", StrJoin(program.CommandNames(), " "), "'"));
  for (const Grammar& command : program.commands) {
    cases +=
        BashCase(program, command, command.name,
                 command.arguments.empty() ? "none" : BashValues(program, command.arguments[0]));
  }
  return absl::StrReplaceAll(
      kBash, {{"@COMMANDS@", StrJoin(program.CommandNames(), " | ")}, {"@CASES@", cases}});
}

std::string ZshCompletion(const Grammar& program) {
  std::string commands, cases;
  for (const Grammar& command : program.commands) {
    StrAppend(&commands, "\n    '", command.name, ":", ZshText(command.summary), "'");
    StrAppend(&cases, "    ", command.name, ")\n      _arguments -S",
              ZshParameters(program, command), "\n      ;;\n");
  }
  return absl::StrReplaceAll(kZsh, {{"@COMMANDS@", commands},
                                    {"@OPTIONS@", ZshParameters(program, program)},
                                    {"@CASES@", cases}});
}

std::string FishCompletion(const Grammar& program) {
  const std::string at_top = "complete -c gpuscope -n __gpuscope_in";
  std::string text =
      absl::StrReplaceAll(kFish, {{"@COMMANDS@", StrJoin(program.CommandNames(), " ")}}) +
      FishParameters(program, program, at_top);
  for (const Grammar& command : program.commands) {
    StrAppend(&text, "\n", at_top, " -a ", command.name, FishHelp(command.summary),
              FishParameters(program, command,
                             StrCat("complete -c gpuscope -n '__gpuscope_in ", command.name, "'")));
  }
  return text;
}

}  // namespace gpuscope::cli
