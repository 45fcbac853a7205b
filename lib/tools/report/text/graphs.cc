// The table of CUDA graphs.
#include <iterator>
#include <vector>

#include "absl/algorithm/container.h"
#include "tools/report/text/parts.h"
#include "tools/report/text/sections.h"

namespace gpuscope::report {
namespace {

using absl::StrCat;
using analysis::GraphUse;

struct Column {
  const char* heading;
  uint64_t GraphUse::*count;
};

// Leaves out the columns that are all zero. For example, a trace that begins after the graphs were
// built has only replays.
std::vector<Column> ColumnsInUse(const std::vector<GraphUse>& uses) {
  constexpr Column kColumns[] = {
      {"captures", &GraphUse::captures},      {"instantiations", &GraphUse::instantiations},
      {"updates", &GraphUse::updates},        {"replays", &GraphUse::replays},
      {"destroyed", &GraphUse::destructions}, {"peak live", &GraphUse::peak_executables}};
  std::vector<Column> columns;
  absl::c_copy_if(kColumns, std::back_inserter(columns), [&](const Column& column) {
    return absl::c_any_of(uses, [&](const GraphUse& use) { return use.*column.count > 0; });
  });
  return columns;
}

}  // namespace

std::string GraphsText(const analysis::Summary& summary) {
  const std::vector<Column> columns = ColumnsInUse(summary.graphs.uses);
  Cells headings = {"Graphs"};
  for (const Column& column : columns) headings.emplace_back(column.heading);
  headings.emplace_back("build time");
  return Table(headings, summary.graphs.uses, kMostRows, [&](const GraphUse& row) {
    Cells cells = {Label(summary, row.process) + (row.scope.empty() ? "(no scope)" : row.scope)};
    for (const Column& column : columns) cells.push_back(StrCat(row.*column.count));
    cells.push_back(row.building_ns == 0 ? "-" : base::FormatDuration(row.building_ns));
    return cells;
  });
}

}  // namespace gpuscope::report
