#include "tools/diff/stalls.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "core/model/load_fit.h"
#include "tools/diff/interval.h"

namespace gpuscope::diff {
namespace {

// The median difference between neighbours, which neither stalls nor a change of level affect.
double JitterNs(const std::vector<double>& times_ns) {
  std::vector<double> differences_ns;
  for (size_t i = 1; i < times_ns.size(); ++i)
    differences_ns.push_back(std::abs(times_ns[i] - times_ns[i - 1]));
  return differences_ns.empty() ? 0 : model::Median(std::move(differences_ns));
}

struct Stalls {
  Stalls(const std::vector<double>& times_ns, double usual_ns, double margin_ns) {
    for (const double ns : times_ns) {
      if (ns - usual_ns <= margin_ns) continue;
      ++count;
      mean_excess_ns += (ns - usual_ns) / static_cast<double>(times_ns.size());
    }
  }

  size_t count = 0;
  double mean_excess_ns = 0;  // over all units
};

}  // namespace

bool HasNewStalls(const std::vector<double>& before_ns, const std::vector<double>& after_ns) {
  const double unit_ns = model::Median(before_ns);
  const auto are_new = [&](const auto& before, const auto& after, double usual_ns) {
    const double margin_ns = std::max(unit_ns / 10, 4 * JitterNs(before));
    const Stalls old_stalls(before, usual_ns, margin_ns), new_stalls(after, usual_ns, margin_ns);
    return (new_stalls.count >= 2 || new_stalls.count * 10 >= after.size()) &&
           new_stalls.mean_excess_ns > 3 * old_stalls.mean_excess_ns;
  };
  if (are_new(before_ns, after_ns, unit_ns)) return true;
  // Where steps vary by design, a stall stands out only against the same step of the other side.
  const size_t count = std::min(before_ns.size(), after_ns.size());
  std::vector<double> gains_ns, losses_ns;
  for (size_t i = 1; i <= count; ++i) {
    losses_ns.push_back(after_ns[after_ns.size() - i] - before_ns[before_ns.size() - i]);
    gains_ns.push_back(-losses_ns.back());
  }
  return are_new(gains_ns, losses_ns, 0);
}

}  // namespace gpuscope::diff
