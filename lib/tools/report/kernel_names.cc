#include "tools/report/kernel_names.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "tools/report/text/table.h"

namespace gpuscope::report {
namespace {

using WordCounts = absl::flat_hash_map<absl::string_view, int>;

bool IsWordByte(char byte) {
  return absl::ascii_isalnum(byte) || byte == '_' || (byte & 0x80) != 0;
}

// The distinct identifiers and numbers in `text`, without namespaces, qualifying classes and a few
// keywords.
std::vector<absl::string_view> WordsOf(absl::string_view text) {
  std::vector<absl::string_view> words;
  absl::flat_hash_set<absl::string_view> seen = {"lambda", "operator", "const", "unsigned", "void"};
  while (!text.empty()) {
    const size_t size = absl::c_find_if_not(text, IsWordByte) - text.begin();
    const absl::string_view word = text.substr(0, size);
    text.remove_prefix(std::max(size, size_t{1}));
    if (size > 0 && !absl::StartsWith(text, "::") && seen.insert(word).second)
      words.push_back(word);
  }
  return words;
}

// Shortens a template to a form such as "elementwise_kernel<..direct_copy_kernel_cuda..>". `rival`
// is a name that got the same short form, or is empty. The best word that `rival` lacks comes
// first.
std::string KeepRareWords(absl::string_view brief, const WordCounts& uses, absl::string_view rival,
                          size_t columns) {
  absl::string_view function = brief.substr(0, brief.find('<'));
  std::vector<absl::string_view> words = WordsOf(brief.substr(function.size()));
  if (const size_t colons = function.rfind("::"); colons != function.npos)
    function.remove_prefix(colons + 2);
  if (words.empty()) return Shortened(std::string(function), columns);
  // Identifiers come before numbers, then rarer words first, then longer words first.
  absl::c_stable_sort(words, [&](absl::string_view a, absl::string_view b) {
    return std::tuple(absl::ascii_isdigit(a[0]), uses.at(a), b.size()) <
           std::tuple(absl::ascii_isdigit(b[0]), uses.at(b), a.size());
  });
  const std::vector<absl::string_view> rivals = WordsOf(rival);
  const absl::flat_hash_set<absl::string_view> shared(rivals.begin(), rivals.end());
  if (const auto own = absl::c_find_if_not(words, [&](auto word) { return shared.contains(word); });
      own != words.end()) {
    std::rotate(words.begin(), own, own + 1);
  }
  constexpr size_t kMarksBytes = 6;
  const size_t room = columns - kMarksBytes;
  const std::string head = Shortened(
      std::string(function), std::max(room * 2 / 3, room - std::min(room, words[0].size())));
  std::string inside = Shortened(std::string(words[0]), room - std::min(head.size(), room - 8));
  for (size_t i = 1; i < words.size() && head.size() + inside.size() + 2 + words[i].size() <= room;
       ++i) {
    absl::StrAppend(&inside, "..", words[i]);
  }
  return absl::StrCat(head, "<..", inside, "..>");
}

}  // namespace

std::string BriefKernelName(absl::string_view name) {
  absl::ConsumePrefix(&name, "void ");
  if (!name.empty() && name.back() == ')') {
    size_t open = name.size();
    for (int depth = 0; open-- > 0;) {
      depth += name[open] == ')' ? 1 : name[open] == '(' ? -1 : 0;
      if (depth == 0) break;
    }
    if (open != 0) name = name.substr(0, open);
  }
  return absl::StrReplaceAll(name, {{"(anonymous namespace)::", ""}});
}

absl::flat_hash_map<std::string, std::string> ShortKernelNames(
    const std::vector<std::string>& names, size_t columns) {
  constexpr size_t kNumberBytes = 4;
  std::vector<std::string> briefs;
  briefs.reserve(names.size());
  absl::flat_hash_map<std::string, int> overloads;
  for (const std::string& name : names) ++overloads[briefs.emplace_back(BriefKernelName(name))];
  WordCounts uses;
  for (size_t i = 0; i < names.size(); ++i) {
    // Overloads differ only in their parameters, so they keep their full names if those fit.
    if (overloads[briefs[i]] > 1 && names[i].size() <= columns) briefs[i] = names[i];
    const absl::string_view brief = briefs[i];
    for (const absl::string_view word :
         WordsOf(brief.substr(std::min(brief.find('<'), brief.size()))))
      ++uses[word];
  }
  absl::flat_hash_map<std::string, std::string> short_names;
  absl::flat_hash_map<std::string, absl::string_view> owners;  // brief names, by short name
  for (size_t i = 0; i < names.size(); ++i) {
    if (short_names.contains(names[i])) continue;
    const auto within = [&](size_t room, absl::string_view rival) {
      return briefs[i].size() <= room ? briefs[i] : KeepRareWords(briefs[i], uses, rival, room);
    };
    std::string name = within(columns, "");
    if (const auto owner = owners.find(name); owner != owners.end())
      name = within(columns, owner->second);
    // As a last resort, names that still collide are numbered.
    for (int number = 2; !owners.try_emplace(name, briefs[i]).second; ++number) {
      name = absl::StrCat(within(columns - kNumberBytes, ""), " #", number);
    }
    short_names[names[i]] = std::move(name);
  }
  return short_names;
}

}  // namespace gpuscope::report
