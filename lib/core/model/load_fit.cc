#include "core/model/load_fit.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuscope::model {
namespace {

constexpr size_t kMaxLoadTerms = 5;
constexpr size_t kStepsPerTerm = 6;

// Evenly spaced steps, and those with the largest values of each column, which may be rare.
std::vector<size_t> StepsToFit(absl::Span<const LoadColumn> columns, size_t count) {
  constexpr size_t kMaxEvenSteps = 1500;
  constexpr ptrdiff_t kLargestSteps = 8;
  std::vector<size_t> all(count);
  absl::c_iota(all, 0);
  if (count <= kMaxEvenSteps) return all;
  std::vector<size_t> steps;
  steps.reserve(kMaxEvenSteps + columns.size() * kLargestSteps);
  // The offset keeps the sample out of phase with a load that has a period.
  const size_t stride = count / kMaxEvenSteps;
  for (size_t i = 0; i < kMaxEvenSteps; ++i)
    steps.push_back(i * count / kMaxEvenSteps + i * i % 1009 % stride);
  for (const LoadColumn& column : columns) {
    std::nth_element(all.begin(), all.begin() + kLargestSteps, all.end(),
                     [&](size_t a, size_t b) { return column[a] > column[b]; });
    steps.insert(steps.end(), all.begin(), all.begin() + kLargestSteps);
  }
  absl::c_sort(steps);
  steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
  return steps;
}

// Rows of weights and a right-hand side.
using NormalEquations = std::array<std::array<double, kMaxLoadTerms + 2>, kMaxLoadTerms + 1>;

// Leaves the solution in column `size`. Returns false if one unknown only repeats the others.
bool Solve(NormalEquations& rows, size_t size) {
  const NormalEquations original = rows;
  for (size_t pivot = 0; pivot < size; ++pivot) {
    if (!(rows[pivot][pivot] > 1e-9 * original[pivot][pivot])) return false;
    for (size_t row = 0; row < size; ++row) {
      const double factor = row == pivot ? 0 : rows[row][pivot] / rows[pivot][pivot];
      for (size_t i = pivot; i <= size; ++i) rows[row][i] -= factor * rows[pivot][i];
    }
  }
  for (size_t row = 0; row < size; ++row) rows[row][size] /= rows[row][row];
  return true;
}

class LoadFitter {
 public:
  LoadFitter(absl::Span<const LoadColumn> columns, absl::Span<const double> times_ns)
      : columns_(columns.size()) {
    for (const size_t step : StepsToFit(columns, times_ns.size())) {
      times_ns_.push_back(times_ns[step]);
      for (size_t i = 0; i < columns.size(); ++i) columns_[i].push_back(columns[i][step]);
    }
    median_ns_ = Median(times_ns_);
  }

  // Adds the most helpful column for as long as one helps.
  LoadFit Fit() const {
    LoadFit fit{median_ns_, {}};
    std::vector<size_t> unused;
    for (size_t column = 0; column < columns_.size(); ++column) {
      if (Varies(columns_[column])) unused.push_back(column);
    }
    // Among few steps, any column helps a little by chance.
    const double min_gain = 0.1 + 3 / static_cast<double>(times_ns_.size());
    while (fit.terms.size() < std::min(kMaxLoadTerms, times_ns_.size() / kStepsPerTerm)) {
      const Errors before = ErrorsOf(fit);
      std::optional<LoadFit> best;
      double best_gain = min_gain;
      for (const size_t column : unused) {
        std::optional<LoadFit> trial = With(fit, column);
        if (!trial) continue;
        const Errors after = ErrorsOf(*trial);
        const double gain = std::max(1 - after.all_ns / before.all_ns,  //
                                     1 - after.capped_ns / before.capped_ns);
        if (gain > best_gain) std::tie(best_gain, best) = std::pair(gain, std::move(trial));
      }
      if (!best) break;
      fit = *std::move(best);
      unused.erase(absl::c_find(unused, fit.terms.back().column));
    }
    return fit;
  }

 private:
  // The first sum shows what explains a few long steps. The second is not swamped by stalls.
  struct Errors {
    double all_ns = 1;
    double capped_ns = 1;
  };

  // One or two odd values would explain any stall that came with them.
  static bool Varies(const LoadColumn& column) {
    return column.size() - absl::c_count(column, Median(column)) >= 3;
  }

  Errors ErrorsOf(const LoadFit& fit) const {
    Errors errors;
    for (size_t step = 0; step < times_ns_.size(); ++step) {
      const double error_ns = std::abs(times_ns_[step] - fit.ExpectedNs(columns_, step));
      errors.all_ns += error_ns;
      errors.capped_ns += std::min(error_ns, median_ns_ / 2);
    }
    return errors;
  }

  // One round of least squares, in which a step weighs less the further it is from the line.
  bool Reweigh(LoadFit& fit) const {
    const size_t size = fit.terms.size() + 1;
    NormalEquations rows{};
    for (size_t step = 0; step < times_ns_.size(); ++step) {
      std::array<double, kMaxLoadTerms + 2> values{1};
      for (size_t i = 1; i < size; ++i) values[i] = columns_[fit.terms[i - 1].column][step];
      values[size] = times_ns_[step];
      const double weight = 1 / std::max(std::abs(times_ns_[step] - fit.ExpectedNs(columns_, step)),
                                         1 + median_ns_ / 200);
      for (size_t row = 0; row < size; ++row) {
        for (size_t i = 0; i <= size; ++i) rows[row][i] += weight * values[row] * values[i];
      }
    }
    if (!Solve(rows, size)) return false;
    fit.base_ns = rows[0][size];
    for (size_t i = 1; i < size; ++i) fit.terms[i - 1].ns_per_unit = rows[i][size];
    return std::isfinite(fit.base_ns);
  }

  // Empty unless more of each column then takes longer, by enough to matter.
  std::optional<LoadFit> With(LoadFit fit, size_t column) const {
    constexpr int kRounds = 16;
    fit.terms.push_back({column, 0});
    for (int round = 0; round < kRounds; ++round) {
      if (!Reweigh(fit)) return std::nullopt;
    }
    const bool matters = absl::c_all_of(fit.terms, [&](const LoadFit::Term& term) {
      const auto [least, most] = absl::c_minmax_element(columns_[term.column]);
      return term.ns_per_unit * (*most - *least) > median_ns_ / 50;
    });
    return matters ? std::optional(std::move(fit)) : std::nullopt;
  }

  std::vector<LoadColumn> columns_;
  std::vector<double> times_ns_;
  double median_ns_ = 0;
};

}  // namespace

double Median(std::vector<double> values) {
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

LoadFit FitLoad(absl::Span<const LoadColumn> columns, absl::Span<const double> times_ns) {
  return times_ns.empty() ? LoadFit() : LoadFitter(columns, times_ns).Fit();
}

}  // namespace gpuscope::model
