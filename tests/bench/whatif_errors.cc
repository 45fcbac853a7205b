// Prints how far `gpuscope whatif` is from the truth on random programs: whatif_errors [SEEDS].
// SEEDS is for each pair of a shape of program and a kind of edit.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "support/outcomes/judge.h"

namespace gpuscope::testing::outcomes {
namespace {

double Percentile(std::vector<double> values, size_t percent) {
  std::sort(values.begin(), values.end());
  return values[std::min(values.size() - 1, values.size() * percent / 100)];
}

void PrintRow(const std::string& name, const std::vector<Verdict>& verdicts) {
  if (verdicts.empty()) return;
  std::vector<double> errors, widths;
  double close = 0;
  double held = 0;
  for (const Verdict& verdict : verdicts) {
    errors.push_back(100 * std::abs(verdict.Error()));
    widths.push_back(100 * verdict.Width());
    close += errors.back() <= 3 ? 100 : 0;
    held += verdict.RangeHoldsTruth() ? 100 : 0;
  }
  const auto count = static_cast<double>(verdicts.size());
  std::printf("%-22s%7zu%8.2f%8.2f%8.2f%8.2f%11.1f%10.1f%11.1f%11.1f\n", name.c_str(),
              verdicts.size(), Percentile(errors, 50), Percentile(errors, 90),
              Percentile(errors, 99), Percentile(errors, 100), close / count, held / count,
              Percentile(widths, 50), Percentile(widths, 90));
}

void PrintErrors(uint32_t seeds) {
  std::map<std::string, std::vector<Verdict>> groups;
  std::multimap<double, std::string> misses;
  for (const Shape shape : kShapes) {
    // Long traces take ten times the time.
    const uint32_t count = shape == Shape::kManySteps ? (seeds + 4) / 5 : seeds;
    for (const Edits edits : kEdits) {
      // The tests have the seeds below these.
      for (uint32_t seed = 1000; seed < 1000 + count; ++seed) {
        const std::string name = absl::StrCat(NameOf(shape), "_", NameOf(edits), "_", seed);
        const Trial trial = RandomTrial(shape, edits, seed);
        const Verdict verdict = Judge(trial, name);
        const char* const links = trial.hides_links ? "Waits unexplained" : "Waits known";
        for (const std::string& group : {NameOf(shape), NameOf(edits), {links}, {"All"}})
          groups[group].push_back(verdict);
        if (std::abs(verdict.Error()) > 0.03)
          misses.emplace(-std::abs(verdict.Error()), name + ": " + Describe(trial, verdict));
      }
    }
  }
  std::printf("Error of the predicted step, and width of its range, in %% of the true step\n");
  std::printf("%-22s%7s%8s%8s%8s%8s%11s%10s%11s%11s\n", "", "trials", "p50", "p90", "p99", "max",
              "within 3%", "in range", "width p50", "width p90");
  for (const Edits edits : kEdits) PrintRow(NameOf(edits), groups[NameOf(edits)]);
  for (const Shape shape : kShapes) PrintRow(NameOf(shape), groups[NameOf(shape)]);
  for (const char* name : {"Waits known", "Waits unexplained", "All"}) PrintRow(name, groups[name]);
  std::printf("%zu were off by over 3%%\n", misses.size());
  int shown = 0;
  for (auto miss = misses.begin(); miss != misses.end() && shown < 3; ++miss, ++shown)
    std::printf("\n%s\n", miss->second.c_str());
}

}  // namespace
}  // namespace gpuscope::testing::outcomes

int main(int argc, char** argv) {
  uint32_t seeds = 40;
  if (argc > 2 || (argc == 2 && (!absl::SimpleAtoi(argv[1], &seeds) || seeds == 0))) {
    std::fprintf(stderr, "usage: %s [SEEDS]\n", argv[0]);
    return 2;
  }
  try {
    gpuscope::testing::outcomes::PrintErrors(seeds);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
