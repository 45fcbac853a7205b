// Keeps the little that the trigger for slow steps needs of each batch, until CUPTI has delivered
// all the records of that time.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "core/cuda_api/calls.h"
#include "core/model/interval_set.h"
#include "core/model/name_kinds.h"
#include "runtime/flight/slow/usual_times.h"

namespace gpuscope::runtime {

// A launch, a wait or a free.
struct PendingCall : format::Interval {
  uint64_t correlation = 0;
  uint32_t thread = 0;
  cuda_api::CallRole role = cuda_api::CallRole::kSync;
};

// The GPU work of one launch.
struct PendingWork {
  int64_t start_ns = INT64_MAX, end_ns = 0;
  int64_t busy_ns = 0;
  int64_t usual_ns = 0;  // what the same kernels and grids have taken so far
  uint32_t kernel = 0;   // a hash of the name of one; 0 if it has none
  uint32_t device = 0;
  bool downloads = false;
};

// A hash of an argument's key, and its value.
using Loads = absl::InlinedVector<std::pair<uint32_t, float>, 2>;

struct PendingScope : format::Interval {
  Loads loads;
  model::NameKind kind = model::NameKind::kOther;
};

// The scopes of one thread, and the ranges of all, with those that are still open.
struct ScopesOfThread {
  std::vector<PendingScope> scopes;  // in order of start, parents first
  model::IntervalSet inside, idle;
};

class PendingRows {
 public:
  explicit PendingRows(size_t budget_bytes);

  void Add(const format::Records& batch);
  bool IsOverBudget() const;
  void Clear();

  // Takes out the calls that began before `cut_ns`, in order of time.
  std::vector<PendingCall> TakeCalls(int64_t cut_ns);
  // Takes out the call's work. Its `end_ns` is 0 if there is none.
  PendingWork TakeWork(const PendingCall& call);
  // Open scopes and ranges last for ever.
  ScopesOfThread ScopesOf(uint32_t thread, const format::Records& open) const;
  model::IntervalSet Ranges(const format::Records& open) const;
  // The scopes that are named as steps, of the threads that are `wanted`.
  model::IntervalSet StepScopes(const format::Records& open,
                                absl::FunctionRef<bool(uint32_t)> wanted) const;
  // Forgets what ended before `cut_ns`, except what says whether a thread of `busy_until_ns` has
  // had work since that time of its own.
  void Forget(int64_t cut_ns, const absl::flat_hash_map<uint32_t, int64_t>& busy_until_ns);

 private:
  int64_t UsualNs(const format::Records& batch, uint64_t key, const format::Operation& operation);
  void AddScopes(const format::Records& batch);

  const size_t budget_bytes_;
  UsualTimes usual_;
  std::vector<PendingCall> calls_;
  absl::flat_hash_map<uint64_t, PendingWork> work_;              // by correlation
  absl::btree_map<uint32_t, std::vector<PendingScope>> scopes_;  // by thread, in order of ending
  std::vector<format::Interval> ranges_;
};

}  // namespace gpuscope::runtime
