// The tables of ranks and collectives.
#include <numeric>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "tools/report/text/parts.h"
#include "tools/report/text/sections.h"

namespace gpuscope::report {
namespace {

using absl::StrCat;
using analysis::CollectiveTotal;
using analysis::RankSummary;
using analysis::RankUse;
using base::FormatDuration;

constexpr size_t kMostRanks = 16;

// In order of rank. If there are too many to show, the straggler comes first so that it is not cut
// off.
std::vector<size_t> RowOrder(const RankSummary& ranks) {
  std::vector<size_t> order(ranks.uses.size());
  std::iota(order.begin(), order.end(), 0);
  const auto key = [&](size_t use) {
    const bool leads = order.size() > kMostRanks && ranks.straggler && ranks.straggler->use == use;
    return std::pair(!leads, ranks.uses[use].rank);
  };
  absl::c_stable_sort(order, [&](size_t a, size_t b) { return key(a) < key(b); });
  return order;
}

std::string RankUses(const analysis::Summary& summary) {
  const RankSummary& ranks = summary.ranks;
  return Table(
      {"Ranks and GPUs", "busy", "communicating", "hidden", "exposed", "waiting", "came last"},
      RowOrder(ranks), kMostRanks, [&](size_t position) {
        const RankUse& use = ranks.uses[position];
        const bool straggles = ranks.straggler && ranks.straggler->use == position;
        return Cells{StrCat(Label(summary, use.gpu.first), NameOfUse(ranks.uses, position),
                            straggles ? " (straggler)" : ""),
                     FormatDuration(use.busy_ns),
                     FormatDuration(use.communication_ns),
                     FormatDuration(use.hidden_ns()),
                     FormatDuration(use.exposed_ns),
                     use.meetings == 0 ? "-" : FormatDuration(use.waited_ns),
                     use.meetings == 0 ? "-" : StrCat(use.times_last, " of ", use.meetings)};
      });
}

std::string Notes(const analysis::Summary& summary) {
  const RankSummary& ranks = summary.ranks;
  absl::flat_hash_set<uint32_t> present;
  for (const RankUse& use : ranks.uses) {
    if (use.rank) present.insert(*use.rank);
  }
  std::string text;
  const bool compared = absl::c_any_of(ranks.uses, [](auto& use) { return use.meetings > 0; });
  if (!ranks.straggler && ranks.suspect) {
    text +=
        Wrapped(StrCat("  No straggler: the others waited ", FormatDuration(ranks.suspect->cost_ns),
                       " for ", Label(summary, ranks.uses[ranks.suspect->use].gpu.first),
                       NameOfUse(ranks.uses, ranks.suspect->use),
                       ", but too irregularly to rule out chance."),
                4);
  } else if (!ranks.straggler && compared) {
    text += "  No straggler: the GPUs keep pace with each other.\n";
  }
  if (!compared && ranks.uses.size() > 1) {
    text += "  The GPUs share no collectives or parallel steps, so waiting is unknown.\n";
  }
  if (!present.empty() && present.size() < ranks.world_size) {
    absl::StrAppend(&text, "  Only ", present.size(), " of ", ranks.world_size,
                    " ranks here: communication includes any wait for the others.\n");
  }
  return text;
}

std::string Bytes(const CollectiveTotal& total) {
  if (total.sized == 0) return "size unknown";
  return StrCat(total.sized < total.count ? "over " : "", base::FormatBytes(total.bytes));
}

std::string Collectives(const RankSummary& ranks) {
  return Table({"Collectives (communicator)", "count", "bytes", "total", "mean", "max"},
               ranks.collectives, kMostRows, [](const CollectiveTotal& row) {
                 return Cells{row.communicator.empty()
                                  ? row.name
                                  : StrCat(row.name, " (", row.communicator, ")"),
                              StrCat(row.count),
                              Bytes(row),
                              FormatDuration(row.total_ns),
                              FormatDuration(row.total_ns / static_cast<int64_t>(row.count)),
                              FormatDuration(row.max_ns)};
               });
}

}  // namespace

std::string RanksText(const analysis::Summary& summary) {
  const RankSummary& ranks = summary.ranks;
  if (ranks.collectives.empty() && !ranks.straggler) return "";
  return StrCat(RankUses(summary), Notes(summary), Collectives(ranks));
}

}  // namespace gpuscope::report
