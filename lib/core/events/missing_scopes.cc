#include "core/events/missing_scopes.h"

#include <algorithm>
#include <utility>

#include "core/format/losses.h"
#include "crash.pb.h"

namespace gpuscope::events {

void MissingScopes::Begin(int64_t time_ns) {
  if (std::exchange(any_, true)) return;
  first_ns_ = time_ns;
  count_ = 0;
}

void MissingScopes::NoteEviction(uint32_t thread, int64_t time_ns) {
  Begin(time_ns);
  count_ = std::max(count_, ++evicted_[thread]);
}

void MissingScopes::NoteUnmatchedEnd(uint32_t thread, int64_t time_ns) {
  const auto evicted = evicted_.find(thread);
  if (evicted == evicted_.end()) return;
  last_ns_ = std::max(last_ns_, time_ns);
  if (--evicted->second == 0) evicted_.erase(evicted);
}

void MissingScopes::Restate(uint64_t doubtful, int64_t until_ns, format::Records& to) {
  uint64_t count = doubtful;
  for (const auto& [thread, evicted] : evicted_) count += evicted;
  any_ = count > 0;
  if (any_) {
    count_ = std::max(count_, count);
    last_ns_ = std::max(last_ns_, until_ns);
  }
  format::AddLoss(to, base::Loss::kEarlierScopesMissing, count_, first_ns_, last_ns_);
}

void MissingScopes::Save(crashpb::Decoder& to) const {
  crashpb::MissingScopes& saved = *to.mutable_missing();
  saved.set_first_ns(first_ns_);
  saved.set_last_ns(last_ns_);
  saved.set_count(count_);
  saved.set_goes_on(any_);
}

// Which threads they were on is not kept, so only the ends of ranges can still lower the count.
void MissingScopes::Restore(const crashpb::Decoder& from) {
  const crashpb::MissingScopes& saved = from.missing();
  first_ns_ = format::ValidTime(saved.first_ns());
  last_ns_ = format::ValidTime(saved.last_ns());
  count_ = saved.count();
  any_ = saved.goes_on() && count_ > 0;
  if (any_) evicted_[kRanges] = count_;
}

}  // namespace gpuscope::events
