// The latencies of all requests, and the story of the one that --request names.
#include "absl/algorithm/container.h"
#include "tools/report/plural.h"
#include "tools/report/serving_wording.h"
#include "tools/report/text/parts.h"
#include "tools/report/text/sections.h"

namespace gpuscope::report {
namespace {

using absl::StrCat;
using analysis::RequestStory;
using analysis::TokenGap;
using base::FormatDuration;

constexpr size_t kIdColumns = 40;

std::string StoryHeading(const analysis::Summary& summary, const RequestStory& story) {
  constexpr size_t kMaxArguments = 4;
  std::string text =
      StrCat(TraceLabel(summary, story.process), "Request ", Shortened(story.id, kIdColumns));
  for (size_t i = 0; i < std::min(story.arguments.size(), kMaxArguments); ++i) {
    absl::StrAppend(
        &text, i == 0 ? ", with " : ", ",
        Shortened(story.arguments[i].first + "=" + story.arguments[i].second, kIdColumns));
  }
  return "\n" + Painted(Tone::kHeading, Wrapped(text, 4));
}

// Tokens in a row that are late for one reason share a line. Only the longest lines are shown.
std::string GapLines(const RequestStory& story) {
  struct Line {
    uint64_t first = 0, last = 0;
    int64_t longest_ns = 0;
    std::string reason;
  };
  std::vector<Line> lines;
  for (const TokenGap& gap : story.gaps) {
    std::string reason = (gap.cause ? "" : "and ") + GapText(gap, story.id);
    if (lines.empty() || lines.back().last + 1 != gap.token || lines.back().reason != reason)
      lines.push_back({gap.token, gap.token, 0, std::move(reason)});
    lines.back().last = gap.token;
    lines.back().longest_ns = std::max(lines.back().longest_ns, gap.ns);
  }
  const size_t count = lines.size();
  absl::c_stable_sort(lines, [](auto& a, auto& b) { return a.longest_ns > b.longest_ns; });
  lines.resize(std::min(count, kMaxRows));
  absl::c_sort(lines, [](auto& a, auto& b) { return a.first < b.first; });
  std::string text;
  for (const auto& [first, last, longest_ns, reason] : lines) {
    const std::string tokens = first == last
                                   ? StrCat("Token ", first, " took ")
                                   : StrCat("Tokens ", first, " to ", last, " each took up to ");
    text += Wrapped(StrCat("  ", tokens, FormatDuration(longest_ns), ", ", reason, "."), 4);
  }
  return text + MoreRowsNote(count, lines.size());
}

}  // namespace

std::string RequestStoryText(const analysis::Summary& summary) {
  if (!summary.request) return "";
  const RequestStory& story = *summary.request;
  std::string text = StoryHeading(summary, story);
  const auto add = [&](const std::string& line) { text += Wrapped("  " + line, 4); };
  add(story.total_ns ? StrCat("It arrived at ", FormatDuration(story.arrival_ns), ", and took ",
                              FormatDuration(*story.total_ns), ".")
                     : StrCat("The trace holds only ", FormatDuration(story.traced_ns),
                              " of it, from ", FormatDuration(story.arrival_ns), " on."));
  if (story.queued_ns) add(StrCat("It was queued for ", FormatDuration(*story.queued_ns), "."));
  if (story.first_token_ns) {
    add(StrCat("Token 0, its first, came after ", FormatDuration(*story.first_token_ns),
               story.first_token_cause ? ", " + DelayText(*story.first_token_cause, story.id) : "",
               "."));
  } else if (story.tokens > 0) {
    add("Its start is not in the trace, so tokens are counted from the first that is.");
  }
  if (story.tokens == 0) {
    add(StrCat(
        "No token of it is in the trace.",
        story.total_ns ? " To see them, put its id on the scopes that launch its work." : ""));
  } else if (story.usual_gap_ns) {
    text += GapLines(story);
    add(StrCat("Its ", CountWithNoun(story.tokens, "token"), " came ",
               FormatDuration(*story.usual_gap_ns), " apart at the median",
               story.gaps.empty() ? ", with no long gap." : "."));
  }
  if (story.namesakes > 0)
    add(StrCat("Of ", story.namesakes + 1, " requests with this id, this one took longest."));
  return text;
}

std::string RequestsText(const analysis::Summary& summary) {
  const analysis::RequestSummary& requests = summary.requests;
  std::vector<std::pair<std::string, const analysis::Latencies*>> rows;
  for (const auto& [name, row] : {std::pair("queued", &requests.queued),
                                  std::pair("to the first token", &requests.first_token),
                                  std::pair("between tokens", &requests.between_tokens),
                                  std::pair("in all", &requests.total)}) {
    if (row->count > 0) rows.emplace_back(name, row);
  }
  return Table({"Requests", "count", "p50", "p99", "max", "in request"}, rows, kMaxRows,
               [](const auto& row) {
                 const analysis::Latencies& times = *row.second;
                 return Cells{row.first,
                              StrCat(times.count),
                              FormatDuration(times.p50_ns),
                              FormatDuration(times.p99_ns),
                              FormatDuration(times.max_ns),
                              Shortened(base::TerminalSafe(times.worst_request), kIdColumns)};
               });
}

}  // namespace gpuscope::report
