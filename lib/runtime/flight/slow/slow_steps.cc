#include "runtime/flight/slow/slow_steps.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuscope::runtime {
namespace {

constexpr size_t kRecentSteps = 256;
constexpr uint64_t kStepsToLearn = 24;
constexpr size_t kMaxLoadColumns = 7;
constexpr size_t kMaxRestKinds = 1024;

double QuantileOf(std::vector<double> values, double share) {
  const auto at =
      values.begin() + static_cast<ptrdiff_t>(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

// The fit holds for some way beyond the values that it has seen a few times. Of an argument that
// has hardly varied, it knows nothing.
double LargestKnownLoad(model::LoadColumn column) {
  constexpr ptrdiff_t kStepsToKnow = 6;
  const double median = model::Median(column);
  std::nth_element(column.begin(), column.end() - kStepsToKnow, column.end());
  const double often_reached = *(column.end() - kStepsToKnow);
  return often_reached > 1.25 * median ? 4 * often_reached : 1.25 * median;
}

int64_t WholeNs(double ns) { return static_cast<int64_t>(std::clamp(ns, 1.0, 1e18)); }

}  // namespace

SlowStepWatch::SlowStepWatch(base::SlowStepRule rule, size_t budget_bytes)
    : rule_(std::move(rule)), cutter_(budget_bytes), usual_rest_(kMaxRestKinds) {}

// Returns the step's row.
size_t SlowStepWatch::Remember(const CutStep& step, double time_ns, int64_t usual_rest_ns) {
  const size_t row = steps_seen_++ % kRecentSteps;
  // An argument that no recent step has, such as one of start-up, gives up its column.
  for (size_t i = 1; row == 0 && i < columns_.size(); ++i) {
    if (absl::c_all_of(columns_[i], [](double load) { return load == 0; })) keys_[i] = 0;
  }
  for (const auto& [key, value] : step.loads) {
    if (absl::c_linear_search(keys_, key)) continue;
    if (const auto unused = std::find(keys_.begin() + 1, keys_.end(), 0); unused != keys_.end()) {
      *unused = key;
    } else if (columns_.size() < kMaxLoadColumns) {
      columns_.emplace_back();
      keys_.push_back(key);
    }
  }
  const size_t size = std::min<uint64_t>(steps_seen_, kRecentSteps);
  times_ns_.resize(size);
  usual_work_ns_.resize(size);
  times_ns_[row] = time_ns;
  usual_work_ns_[row] = static_cast<double>(step.usual_ns);
  for (size_t i = 0; i < columns_.size(); ++i) {
    const auto load = absl::c_find_if(step.loads, [&](auto& one) { return one.first == keys_[i]; });
    columns_[i].resize(size);
    columns_[i][row] = load == step.loads.end() ? 0 : load->second;
  }
  columns_[0][row] = usual_work_ns_[row] + static_cast<double>(usual_rest_ns);
  return row;
}

void SlowStepWatch::Refit() {
  steps_at_fit_ = steps_seen_;
  fit_ = model::FitLoad(columns_, times_ns_);
  ordinary_until_ns_ = 1.25 * model::Median(columns_[0]);
  least_work_ns_ = QuantileOf(usual_work_ns_, 0.1);
  known_until_.clear();
  for (const model::LoadColumn& column : columns_) known_until_.push_back(LargestKnownLoad(column));
  std::vector<double> errors_ns(times_ns_.size());
  for (size_t row = 0; row < errors_ns.size(); ++row)
    errors_ns[row] = times_ns_[row] - ExpectedNs(row);
  noise_ns_ = 4 * QuantileOf(std::move(errors_ns), 0.8);
}

// More kernels or larger ones are load, even if no argument says so.
double SlowStepWatch::ExpectedNs(size_t row) const {
  const double by_kernels_ns = columns_[0][row];
  return std::max(fit_.ExpectedNs(columns_, row),
                  by_kernels_ns > ordinary_until_ns_ ? by_kernels_ns : 1);
}

bool SlowStepWatch::HasUnknownLoad(size_t row) const {
  for (size_t i = 1; i < columns_.size(); ++i) {
    if (columns_[i][row] > (i < known_until_.size() ? known_until_[i] : 0)) return true;
  }
  return false;
}

// A server that marks nothing waits for a request just as it pauses. But it waits only once its
// work has dwindled, and it then begins with something else than usual, such as a prefill.
bool SlowStepWatch::FollowsLastRequest(const CutStep& step) {
  constexpr int kMaxVotes = 16;
  const bool is_usual = step.first_kernel == usual_first_kernel_;
  votes_ = std::min(votes_ + (is_usual ? 1 : -1), kMaxVotes);
  if (votes_ < 0) std::tie(usual_first_kernel_, votes_) = std::pair(step.first_kernel, 1);
  return !is_usual && static_cast<double>(step.previous_usual_ns) <= 1.02 * least_work_ns_;
}

std::vector<SlowStepWatch::SlowStep> SlowStepWatch::Check(const format::Records& batch,
                                                          const format::Records& open,
                                                          const Watermarks& watermarks) {
  // A fit costs far more than a step, so a batch of many steps gets only a few.
  constexpr size_t kMaxFitsInBatch = 4;
  has_gpu_work_ |= !batch.operations.empty();
  const std::vector<CutStep> steps = cutter_.Add(batch, open, watermarks);
  const uint64_t steps_between_fits =
      std::max<uint64_t>(kStepsToLearn, steps.size() / kMaxFitsInBatch);
  std::vector<SlowStep> slow;
  for (const CutStep& step : steps) {
    const int64_t working_ns =
        step.WorkingNs() - (FollowsLastRequest(step) ? step.unexplained_pause_ns : 0);
    const int64_t rest_ns = working_ns - step.busy_ns;
    const int64_t usual_rest_ns = usual_rest_.Add(step.previous_kernel, rest_ns, rest_ns);
    const auto time_ns = static_cast<double>(working_ns);
    if (steps_seen_ >= steps_at_fit_ + (steps_at_fit_ == 0 ? kStepsToLearn : steps_between_fits))
      Refit();
    const size_t row = Remember(step, time_ns, usual_rest_ns);
    const bool rarely_frees = steps_seen_ > last_freeing_step_ + kStepsToLearn;
    if (step.freeing_ns > 0) last_freeing_step_ = steps_seen_;
    if (steps_at_fit_ == 0) continue;
    double expected_ns = ExpectedNs(row);
    // Then only the time beside the GPU's work can be judged.
    if (HasUnknownLoad(row))
      expected_ns = std::max(expected_ns, static_cast<double>(step.busy_ns + usual_rest_ns));
    // Work that only a free made the host wait for is no load.
    if (rarely_frees && step.freeing_ns > working_ns / 2)
      expected_ns =
          std::min(expected_ns,
                   std::max(static_cast<double>(working_ns - step.freeing_ns), ordinary_until_ns_));
    const double limit_ns =
        std::max(expected_ns * rule_.multiple,
                 expected_ns + std::max(static_cast<double>(rule_.excess_ns), noise_ns_));
    if (time_ns > limit_ns)
      slow.push_back({step, step.thread, working_ns, WholeNs(expected_ns), WholeNs(limit_ns)});
  }
  return slow;
}

}  // namespace gpuscope::runtime
