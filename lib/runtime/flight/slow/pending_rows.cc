#include "runtime/flight/slow/pending_rows.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/hash/hash.h"
#include "absl/numeric/bits.h"
#include "core/model/arguments.h"
#include "core/model/attribution.h"
#include "core/model/call_classifier.h"
#include "core/model/left_out.h"
#include "core/model/scope_work.h"
#include "core/model/work_key.h"

namespace gpuscope::runtime {
namespace {

uint32_t HashOfName(absl::string_view name) {
  return static_cast<uint32_t>(absl::HashOf(name)) | 1;
}

// Looks at each name of a batch only once.
class ScopeReader {
 public:
  explicit ScopeReader(const format::Records& records) : records_(records) {}

  PendingScope Read(const format::Scope& scope) {
    constexpr size_t kMaxLoadsOfScope = 8;
    const int64_t end_ns = std::min(model::OpenUntilNs(scope), format::kMaxTimeNs);
    PendingScope read{{scope.start_ns, end_ns - scope.start_ns}, {}};
    const uint32_t name = records_.sites[scope.site].name;
    const auto [kind, is_new] = kinds_.try_emplace(name);
    if (is_new) kind->second = model::KindOfName(records_.strings[name]);
    read.kind = kind->second;
    for (const format::Argument& argument : model::ArgumentsOf(records_, scope)) {
      const auto [key, is_new_key] = keys_.try_emplace(argument.key);
      const absl::string_view text = records_.strings[argument.key];
      if (is_new_key && model::MayBeLoad(text)) key->second = HashOfName(text);
      const std::optional<double> number = model::NumberOf(argument);
      if (key->second != 0 && number && read.loads.size() < kMaxLoadsOfScope)
        read.loads.emplace_back(key->second, std::clamp(*number, -1e18, 1e18));
    }
    return read;
  }

 private:
  const format::Records& records_;
  absl::flat_hash_map<uint32_t, model::NameKind> kinds_;
  absl::flat_hash_map<uint32_t, uint32_t> keys_;  // 0 for one that is no load
};

// Such a scope only shows that its thread was in some scope.
bool IsPlain(const PendingScope& scope) {
  return scope.loads.empty() && scope.kind != model::NameKind::kStep &&
         scope.kind != model::NameKind::kIdle;
}

}  // namespace

PendingRows::PendingRows(size_t budget_bytes)
    : budget_bytes_(budget_bytes), usual_(budget_bytes / 256) {}

// New work is taken to need the time that it took, unless that is out of all proportion to the same
// kernel with a grid of about its size.
int64_t PendingRows::UsualNs(const format::Records& batch, uint64_t key,
                             const format::Operation& operation) {
  constexpr int64_t kMaxGrowth = 8;
  const format::Shape& shape = batch.shapes[operation.shape];
  int64_t first_ns = operation.duration_ns;
  if (shape.kind == pb::OPERATION_KERNEL && !usual_.Has(key)) {
    const uint64_t blocks = uint64_t{shape.grid[0]} * shape.grid[1] * shape.grid[2];
    const uint64_t similar = absl::HashOf(batch.strings[shape.name], absl::bit_width(blocks));
    const int64_t similar_ns = usual_.Add(similar, first_ns, first_ns);
    if (first_ns / kMaxGrowth > similar_ns) first_ns = similar_ns;
  }
  return usual_.Add(key, operation.duration_ns, first_ns);
}

void PendingRows::Add(const format::Records& batch) {
  using cuda_api::CallRole;
  model::CallClassifier classifier(batch);
  for (const format::Call& call : batch.calls) {
    const CallRole role = classifier.Classify(call).role;
    if (role == CallRole::kSync || role == CallRole::kLaunch || role == CallRole::kLaunchGraph ||
        role == CallRole::kCopy || role == CallRole::kAsyncCopy || role == CallRole::kFree)
      calls_.push_back({call, call.correlation, call.thread, role});
  }
  for (const format::PollRun& polls : batch.poll_runs) calls_.push_back({polls, 0, polls.thread});
  const std::vector<uint64_t> keys = model::WorkKeysOfShapes(batch);
  for (const format::Operation& operation : batch.operations) {
    const format::Shape& shape = batch.shapes[operation.shape];
    PendingWork& work = work_[operation.correlation];
    work.start_ns = std::min(work.start_ns, operation.start_ns);
    work.end_ns = std::max(work.end_ns, operation.end_ns());
    base::Accumulate(work.busy_ns, operation.duration_ns);
    base::Accumulate(work.usual_ns,
                     UsualNs(batch, model::WorkKey(batch, keys, operation), operation));
    if (work.kernel == 0 && model::RunsKernels(shape))
      work.kernel = HashOfName(batch.strings[shape.name]);
    work.device = shape.device;
    work.downloads |= shape.kind == pb::OPERATION_MEMCPY && shape.direction == pb::COPY_DTOH;
  }
  AddScopes(batch);
}

void PendingRows::AddScopes(const format::Records& batch) {
  ScopeReader reader(batch);
  for (const format::Scope& scope : batch.scopes) {
    if (scope.state != pb::SCOPE_CLOSED || scope.kind == pb::SCOPE_MARK) continue;
    if (scope.kind == pb::SCOPE_RANGE) {
      ranges_.push_back(scope);
      continue;
    }
    std::vector<PendingScope>& own = scopes_[scope.thread];
    while (!own.empty() && IsPlain(own.back()) && own.back().start_ns >= scope.start_ns)
      own.pop_back();
    own.push_back(reader.Read(scope));
  }
  ranges_ = model::IntervalSet(std::move(ranges_)).runs();
}

bool PendingRows::IsOverBudget() const {
  size_t bytes = calls_.size() * sizeof(PendingCall) + ranges_.size() * sizeof(format::Interval) +
                 work_.size() * (sizeof(uint64_t) + sizeof(PendingWork));
  for (const auto& [thread, scopes] : scopes_) bytes += (scopes.size() + 1) * sizeof(PendingScope);
  return bytes > budget_bytes_;
}

void PendingRows::Clear() {
  calls_ = decltype(calls_)();
  work_ = decltype(work_)();
  scopes_.clear();
  ranges_ = decltype(ranges_)();
}

std::vector<PendingCall> PendingRows::TakeCalls(int64_t cut_ns) {
  absl::c_sort(calls_, [](const auto& a, const auto& b) { return a.start_ns < b.start_ns; });
  const auto cut =
      absl::c_partition_point(calls_, [&](auto& call) { return call.start_ns < cut_ns; });
  std::vector<PendingCall> later(cut, calls_.end());
  calls_.erase(cut, calls_.end());
  return std::exchange(calls_, std::move(later));
}

PendingWork PendingRows::TakeWork(const PendingCall& call) {
  if (call.correlation == 0) return {};
  const auto node = work_.extract(call.correlation);
  return node ? node.mapped() : PendingWork();
}

ScopesOfThread PendingRows::ScopesOf(uint32_t thread, const format::Records& open) const {
  ScopesOfThread own;
  if (const auto closed = scopes_.find(thread); closed != scopes_.end())
    own.scopes = closed->second;
  ScopeReader reader(open);
  for (const format::Scope& scope : open.scopes) {
    if (scope.thread == thread && scope.kind == pb::SCOPE_NESTED && model::IsRun(scope))
      own.scopes.push_back(reader.Read(scope));
  }
  absl::c_sort(own.scopes, [](const PendingScope& a, const PendingScope& b) {
    return std::pair(a.start_ns, b.duration_ns) < std::pair(b.start_ns, a.duration_ns);
  });
  for (const PendingScope& scope : own.scopes) {
    own.inside.Add(scope);
    if (scope.kind == model::NameKind::kIdle) own.idle.Add(scope);
  }
  return own;
}

model::IntervalSet PendingRows::Ranges(const format::Records& open) const {
  std::vector<format::Interval> ranges = ranges_;
  for (const format::Scope& scope : open.scopes) {
    if (scope.kind == pb::SCOPE_RANGE && model::IsRun(scope))
      ranges.push_back({scope.start_ns, format::kMaxTimeNs - scope.start_ns});
  }
  return model::IntervalSet(std::move(ranges));
}

model::IntervalSet PendingRows::StepScopes(const format::Records& open,
                                           absl::FunctionRef<bool(uint32_t)> wanted) const {
  std::vector<format::Interval> steps;
  const auto add = [&](uint32_t thread, const PendingScope& scope) {
    if (scope.kind == model::NameKind::kStep && wanted(thread)) steps.push_back(scope);
  };
  for (const auto& [thread, scopes] : scopes_) {
    for (const PendingScope& scope : scopes) add(thread, scope);
  }
  ScopeReader reader(open);
  for (const format::Scope& scope : open.scopes) {
    if (scope.kind == pb::SCOPE_NESTED && model::IsRun(scope))
      add(scope.thread, reader.Read(scope));
  }
  return model::IntervalSet(std::move(steps));
}

void PendingRows::Forget(int64_t cut_ns,
                         const absl::flat_hash_map<uint32_t, int64_t>& busy_until_ns) {
  // A thread may have had no work for hours, so only the latest of what is older is kept.
  constexpr ptrdiff_t kMaxOldRows = 16;
  const auto forget = [&](auto& rows, int64_t needed_from_ns) {
    const auto end_before = [&](int64_t ns) {
      return absl::c_find_if(rows, [&](auto& row) { return row.end_ns() >= ns; }) - rows.begin();
    };
    rows.erase(rows.begin(), rows.begin() + std::max(end_before(std::min(needed_from_ns, cut_ns)),
                                                     end_before(cut_ns) - kMaxOldRows));
  };
  for (auto& [thread, scopes] : scopes_) {
    const auto busy = busy_until_ns.find(thread);
    forget(scopes, busy == busy_until_ns.end() ? cut_ns : busy->second);
  }
  absl::erase_if(scopes_, [](const auto& entry) { return entry.second.empty(); });
  forget(ranges_, 0);
  // Work that had begun by the cut was launched before it, by a call that has no record.
  absl::erase_if(work_,
                 [&](const auto& entry) { return entry.second.start_ns < cut_ns - 1'000'000; });
}

}  // namespace gpuscope::runtime
