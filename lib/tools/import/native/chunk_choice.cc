#include "tools/import/native/chunk_choice.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "core/format/copier.h"
#include "core/format/index.h"
#include "core/model/devices.h"

namespace gpuscope::import {
namespace {

using format::Records;

// Times or ids, as ranges that include both their ends.
template <class Number>
class RangeSet {
 public:
  void Add(Number first, Number last) {
    if (!ranges_.empty() && first >= ranges_.back().first && first - 1 <= ranges_.back().second) {
      ranges_.back().second = std::max(ranges_.back().second, last);
    } else {
      ranges_.emplace_back(first, last);
    }
  }

  // Between adding and asking.
  void Tidy() {
    absl::c_sort(ranges_);
    for (const auto& [first, last] : std::exchange(ranges_, {})) Add(first, last);
  }

  bool Meets(Number first, Number last) const {
    const auto range =
        absl::c_partition_point(ranges_, [&](const auto& each) { return each.second < first; });
    return range != ranges_.end() && range->first <= last;
  }

 private:
  std::vector<std::pair<Number, Number>> ranges_;
};

// The correlation ids among which the records of the events that are waited for may lie.
class EventSearch {
 public:
  void AddWait(const format::Sync& sync) {
    if (sync.kind != pb::SYNC_EVENT_RECORD && sync.event != format::kNoId) {
      from_[{sync.event, sync.correlation}] = 1;
    }
  }

  // What lies before an earlier wait for the same event is searched for that one.
  void SeparateWaits() {
    Key earlier(format::kNoId, 0);
    for (auto& [wait, from] : from_) {
      if (wait.first == earlier.first) from = earlier.second;
      earlier = wait;
    }
  }

  void AddRecord(const format::Sync& sync) {
    if (sync.kind != pb::SYNC_EVENT_RECORD) return;
    const auto wait = from_.lower_bound({sync.event, sync.correlation});
    if (wait == from_.end() || wait->first.first != sync.event) return;
    wait->second = std::max(wait->second, sync.correlation);
  }

  // Forgets the waits that `unread` has no bearing on, and returns the ids of the rest.
  RangeSet<uint64_t> Narrow(const RangeSet<uint64_t>& unread) {
    absl::erase_if(from_,
                   [&](const auto& wait) { return !unread.Meets(wait.second, wait.first.second); });
    RangeSet<uint64_t> ids;
    for (const auto& [wait, from] : from_) ids.Add(from, wait.second);
    ids.Tidy();
    return ids;
  }

 private:
  using Key = std::pair<uint32_t, uint64_t>;  // an event, and the id of a wait for it
  absl::btree_map<Key, uint64_t> from_;
};

// Follows the joins of BuildTrace outwards from the window, unpacking what each one leads to.
class ChunkChooser {
 public:
  ChunkChooser(absl::string_view file, model::Window wanted) : reader_(file), wanted_(wanted) {}

  std::optional<FileContents> Run() {
    if (!ListChunks()) return std::nullopt;
    // These tell how long GPU work outlasts the capture.
    UnpackIf([&](const pb::Index& index) { return index.last_ns() > contents_.state.until_ns(); });
    if (!IsSurvey() && !given_up_) FollowJoins();
    Gather();
    if (given_up_) return std::nullopt;
    return std::move(contents_);
  }

 private:
  struct Entry {
    format::IndexedFrame frame;
    std::unique_ptr<Records> records;  // once unpacked
  };

  bool IsSurvey() const { return wanted_.to_ns <= wanted_.from_ns; }

  bool IsWanted(int64_t first_ns, int64_t last_ns) const {
    return first_ns <= wanted_.to_ns && last_ns >= wanted_.from_ns;
  }

  bool ListChunks() {
    format::Chunk last;
    const auto keep = [&](format::Chunk&& chunk) {
      last = std::move(chunk);
      Keep(std::move(last.records), entries_.emplace_back());
      return !given_up_;
    };
    const auto postpone = [&](format::IndexedFrame&& frame) {
      entries_.push_back({std::move(frame), nullptr});
    };
    const absl::StatusOr<format::ReadSummary> summary = reader_.Read(keep, postpone);
    if (!summary.ok() || given_up_) return false;
    if (entries_.back().records == nullptr) {
      last = Unpack(entries_.back());
      Keep(std::move(last.records), entries_.back());
    }
    contents_.summary = *summary;
    contents_.state = std::move(last.state);
    Keep(std::move(last.open_scopes), entries_.emplace_back());
    // Scopes from before the capture are moved to its start.
    if (!IsSurvey() && wanted_.from_ns <= contents_.state.start_ns()) wanted_.from_ns = 0;
    return !given_up_;
  }

  format::Chunk Unpack(const Entry& entry) {
    absl::StatusOr<format::DecodedFrame> frame = reader_.Unpack(entry.frame.bytes);
    given_up_ |= !frame.ok();
    return frame.ok() ? std::move(frame->chunk) : format::Chunk();
  }

  // A collective's size depends on all the calls of its group, and on all that was ever captured at
  // its place. A call that is still open has no end to go by.
  void Keep(Records&& records, Entry& entry) {
    given_up_ |= format::MentionsNccl(records) || !records.open_calls.empty();
    entry.records = std::make_unique<Records>(std::move(records));
  }

  template <class Test>
  void UnpackIf(Test is_needed) {
    for (Entry& entry : entries_) {
      if (entry.records == nullptr && !given_up_ && is_needed(entry.frame.index)) {
        Keep(Unpack(entry).records, entry);
      }
    }
  }

  template <class Row, class Visitor>
  void ForEachRow(std::vector<Row> Records::*table, Visitor visit) const {
    for (const Entry& entry : entries_) {
      if (entry.records == nullptr) continue;
      for (const Row& row : (*entry.records).*table) visit(row);
    }
  }

  void FollowJoins() {
    UnpackIf([&](const pb::Index& index) { return IsWanted(index.first_ns(), index.last_ns()); });
    ForEachRow(&Records::operations, [&](const format::Operation& operation) {
      if (IsWanted(operation.start_ns, operation.end_ns())) WantCall(operation.correlation);
    });
    ForEachRow(&Records::memory, [&](const format::MemoryEvent& event) {
      if (IsWanted(event.time_ns, event.time_ns)) WantCall(event.correlation);
    });
    ForEachRow(&Records::scopes, [&](const format::Scope& scope) { WantStartOfRange(scope); });
    UnpackWantedCalls();
    // Three times: a driver call leads to the runtime call around it, and that to the others in it.
    for (int round = 0; round < 3; ++round) {
      WantTimesOfCalls();
      UnpackIf(
          [&](const pb::Index& index) { return times_.Meets(index.first_ns(), index.last_ns()); });
      UnpackWantedCalls();
    }
    UnpackEventRecords();
    UnpackWorkOfEachDevice();
  }

  void WantCall(uint64_t correlation) {
    if (correlation != 0) calls_.Add(correlation, correlation);
  }

  // A range belongs in the scope in which it began, which may have ended long before.
  void WantStartOfRange(const format::Scope& scope) {
    const int64_t end_ns = scope.state == pb::SCOPE_OPEN ? format::kMaxTimeNs : scope.end_ns();
    if (scope.kind != pb::SCOPE_RANGE || !IsWanted(scope.start_ns, end_ns)) return;
    const int64_t start_ns = std::max(scope.start_ns, contents_.state.start_ns());
    times_.Add(start_ns, start_ns);
  }

  // With a call come its sync record and its stack.
  void UnpackWantedCalls() {
    calls_.Tidy();
    UnpackIf([&](const pb::Index& index) {
      return calls_.Meets(index.first_call(), index.last_call());
    });
  }

  // A call's time leads to the scopes and the calls around it.
  void WantTimesOfCalls() {
    RangeSet<uint64_t> calls;
    absl::flat_hash_map<uint32_t, RangeSet<int64_t>> thread_times;
    ForEachRow(&Records::calls, [&](const format::Call& call) {
      const auto same_thread = thread_times_.find(call.thread);
      if (!IsWanted(call.start_ns, call.end_ns()) &&
          !calls_.Meets(call.correlation, call.correlation) &&
          (same_thread == thread_times_.end() ||
           !same_thread->second.Meets(call.start_ns, call.end_ns()))) {
        return;
      }
      if (call.correlation != 0) calls.Add(call.correlation, call.correlation);
      if (call.start_ns >= wanted_.from_ns && call.end_ns() <= wanted_.to_ns) return;
      times_.Add(call.start_ns, call.end_ns());
      thread_times[call.thread].Add(call.start_ns, call.end_ns());
    });
    calls_ = std::move(calls);
    thread_times_ = std::move(thread_times);
    times_.Tidy();
    for (auto& [thread, times] : thread_times_) times.Tidy();
  }

  // A wait is for the last record of its event. Going back, each record found narrows the search.
  void UnpackEventRecords() {
    EventSearch search;
    ForEachRow(&Records::syncs, [&](const format::Sync& sync) {
      if (calls_.Meets(sync.correlation, sync.correlation)) search.AddWait(sync);
    });
    search.SeparateWaits();
    ForEachRow(&Records::syncs, [&](const format::Sync& sync) { search.AddRecord(sync); });
    RangeSet<uint64_t> packed;
    for (const Entry& entry : entries_) {
      const pb::Index& index = entry.frame.index;
      if (entry.records == nullptr && index.last_call() != 0) {
        packed.Add(index.first_call(), index.last_call());
      }
    }
    packed.Tidy();
    RangeSet<uint64_t> ids = search.Narrow(packed);
    for (auto entry = entries_.rbegin(); entry != entries_.rend() && !given_up_; ++entry) {
      const pb::Index& index = entry->frame.index;
      if (entry->records != nullptr || !ids.Meets(index.first_call(), index.last_call())) continue;
      Keep(Unpack(*entry).records, *entry);
      for (const format::Sync& sync : entry->records->syncs) search.AddRecord(sync);
      ids = search.Narrow(packed);
    }
  }

  // The cut tells a device that rests from one that is never used.
  void UnpackWorkOfEachDevice() {
    absl::btree_set<uint32_t> working;
    const auto note = [&](const Entry& entry) {
      working.merge(model::DevicesAtWork(*entry.records));
    };
    const auto is_known = [&](uint32_t device) { return working.contains(device); };
    for (const Entry& entry : entries_) {
      if (entry.records != nullptr) note(entry);
    }
    for (Entry& entry : entries_) {
      if (entry.records != nullptr || absl::c_all_of(entry.frame.index.devices(), is_known))
        continue;
      Keep(Unpack(entry).records, entry);
      note(entry);
    }
  }

  // In the order of the file, which settles ties. What is live depends on every memory event.
  void Gather() {
    for (Entry& entry : entries_) {
      if (given_up_) return;
      contents_.chunks_left_out += entry.records == nullptr ? 1 : 0;
      if (entry.records != nullptr) {
        format::CopyAll(*std::exchange(entry.records, nullptr), contents_.records);
      } else if (entry.frame.index.memory_events() > 0 && !IsSurvey()) {
        format::Copier(Unpack(entry).records, contents_.records)
            .CopyTable(&Records::memory, [](const auto&) { return true; });
      }
    }
  }

  format::FileReader reader_;
  model::Window wanted_;
  std::vector<Entry> entries_;  // the chunks in order, then the scopes open at the end
  FileContents contents_;
  bool given_up_ = false;
  // What is needed besides the window.
  RangeSet<uint64_t> calls_;
  RangeSet<int64_t> times_;
  absl::flat_hash_map<uint32_t, RangeSet<int64_t>> thread_times_;
};

}  // namespace

std::optional<FileContents> ReadChunksFor(absl::string_view file, model::Window wanted) {
  return ChunkChooser(file, wanted).Run();
}

}  // namespace gpuscope::import
