#include "tools/import/native/snapshot_merge.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "core/base/clock.h"
#include "core/base/loss.h"
#include "core/format/copier.h"
#include "core/format/file_reader.h"
#include "tools/import/bytes/file_kind.h"
#include "tools/import/bytes/unwrap.h"
#include "tools/import/native/crash.h"
#include "tools/import/native/load.h"

namespace gpuscope::import {
namespace {

using format::Records;

struct NativeBytes {
  std::string bytes;
  bool is_crash = false;
};

absl::StatusOr<NativeBytes> ReadIfNative(const std::string& path) {
  if (IsCrashFileInUse(path)) return absl::FailedPreconditionError(kCrashFileInUse);
  Progress progress;
  const absl::StatusOr<Source> file = OpenUnwrapped(path, progress);
  if (!file.ok()) return file.status();
  const absl::StatusOr<absl::string_view> head = (*file)->Peek(kHeadBytes);
  if (!head.ok()) return head.status();
  const FileKind kind = DetectFileKind(*head, path);
  if (kind != FileKind::kNative && kind != FileKind::kCrash) {
    return absl::InvalidArgumentError("it is not a snapshot");
  }
  absl::StatusOr<std::string> bytes = (*file)->ReadAll(progress.total);
  if (!bytes.ok()) return bytes.status();
  return NativeBytes{*std::move(bytes), kind == FileKind::kCrash};
}

absl::StatusOr<FileContents> ReadSnapshot(const std::string& path) {
  const absl::StatusOr<NativeBytes> file = ReadIfNative(path);
  if (!file.ok()) return file.status();
  return file->is_crash ? ReadCrashFile(file->bytes) : ReadAllChunks(file->bytes);
}

absl::StatusOr<pb::State> ReadSnapshotState(const std::string& path) {
  const absl::StatusOr<NativeBytes> file = ReadIfNative(path);
  if (!file.ok()) return file.status();
  if (!file->is_crash) return format::ReadLastState(file->bytes);
  absl::StatusOr<FileContents> contents = ReadCrashFile(file->bytes);
  if (!contents.ok()) return contents.status();
  return std::move(contents->state);
}

struct FoundSnapshot {
  SnapshotFile file;
  std::optional<int64_t> boot_ns;  // on the trace's clock
};

// Containers on two machines can have the same host name and pid, but hardly the same uptime.
bool MayShareMachine(const FoundSnapshot& a, const FoundSnapshot& b) {
  return !a.boot_ns || !b.boot_ns || std::abs(*a.boot_ns - *b.boot_ns) < base::kSecondNs;
}

void GroupByOverlap(std::vector<FoundSnapshot> found, std::vector<OverlappingSnapshots>& groups) {
  struct Group {
    const FoundSnapshot* last_to_end;
    OverlappingSnapshots files;
  };
  absl::c_stable_sort(found, [](auto& a, auto& b) { return a.file.start_ns < b.file.start_ns; });
  std::vector<Group> all;
  for (const FoundSnapshot& snapshot : found) {
    auto group = std::find_if(all.rbegin(), all.rend(), [&](const Group& earlier) {
      return MayShareMachine(*earlier.last_to_end, snapshot);
    });
    if (group == all.rend() || group->last_to_end->file.until_ns <= snapshot.file.start_ns) {
      all.push_back({&snapshot, {}});
      group = all.rbegin();
    }
    group->files.push_back(snapshot.file);
    if (snapshot.file.until_ns > group->last_to_end->file.until_ns) group->last_to_end = &snapshot;
  }
  for (Group& group : all) {
    if (group.files.size() < 2) continue;
    absl::c_sort(group.files, [](auto& a, auto& b) { return a.position < b.position; });
    groups.push_back(std::move(group.files));
  }
}

// All snapshots copy an event from the same ring, so these fields are exactly equal in each.
struct EventIdentity {
  int64_t start_ns;
  int64_t end_ns;  // not compared: a scope may be open in one snapshot and closed in the next
  uint64_t hash;   // of its other fields
};

EventIdentity IdentityOf(const Records& in, const format::Scope& row) {
  const format::Site& site = in.sites[row.site];
  return {row.start_ns, row.state == pb::SCOPE_CLOSED ? row.end_ns() : format::kMaxTimeNs,
          absl::HashOf(row.thread, row.kind, site.line, in.strings[site.name])};
}
EventIdentity IdentityOf(const Records& /*in*/, const format::Call& row) {
  return {row.start_ns, row.end_ns(), absl::HashOf(row.correlation, row.thread, row.domain)};
}
EventIdentity IdentityOf(const Records& in, const format::Operation& row) {
  const format::Shape& shape = in.shapes[row.shape];
  return {row.start_ns, row.end_ns(),
          absl::HashOf(row.correlation, row.graph_node, shape.context, shape.stream)};
}
EventIdentity IdentityOf(const Records& /*in*/, const format::Sync& row) {
  return {row.start_ns, row.end_ns(), absl::HashOf(row.correlation, row.kind)};
}
EventIdentity IdentityOf(const Records& in, const format::Overhead& row) {
  return {row.start_ns, row.end_ns(), absl::HashOf(row.thread, in.strings[row.name])};
}
EventIdentity IdentityOf(const Records& /*in*/, const format::PollRun& row) {
  return {row.start_ns, row.end_ns(), row.thread};
}
EventIdentity IdentityOf(const Records& /*in*/, const format::OffCpu& row) {
  return {row.start_ns, row.end_ns(), row.thread};
}
EventIdentity IdentityOf(const Records& in, const format::Loss& row) {
  return {row.start_ns, row.end_ns(), absl::HashOf(row.duration_ns, in.strings[row.reason])};
}
EventIdentity IdentityOf(const Records& in, const format::Counter& row) {
  return {row.time_ns, row.time_ns, absl::HashOf(row.value_bits, in.strings[row.name])};
}
EventIdentity IdentityOf(const Records& /*in*/, const format::MemoryEvent& row) {
  return {row.time_ns, row.time_ns, absl::HashOf(row.address, row.handle, row.action, row.kind)};
}
EventIdentity IdentityOf(const Records& /*in*/, const format::CallStack& row) {
  return {row.time_ns, row.time_ns, row.correlation};
}
EventIdentity IdentityOf(const Records& /*in*/, const format::StackSample& row) {
  return {row.time_ns, row.time_ns, row.thread};
}
EventIdentity IdentityOf(const Records& /*in*/, const format::MemorySample& row) {
  return {row.time_ns, row.time_ns, row.device};
}

// The merged rows of one table that a later snapshot may repeat.
class RecentEvents {
 public:
  // The merged row that is the same event. If there is none, notes and returns `new_row`. Rows that
  // are alike within one snapshot are distinct events.
  uint32_t FindOrAdd(const EventIdentity& event, uint32_t snapshot, uint32_t new_row) {
    Entry& first = entries_[{event.start_ns, event.hash, 0}];
    if (std::exchange(first.snapshot, snapshot) != snapshot) first.alike = 0;
    const uint32_t nth = first.alike++;
    Entry& entry = nth == 0 ? first : entries_[{event.start_ns, event.hash, nth}];
    if (entry.row == model::kNoRow) entry.row = new_row;
    entry.end_ns = event.end_ns;
    return entry.row;
  }

  void ForgetBefore(int64_t time_ns) {
    absl::erase_if(entries_, [&](const auto& entry) { return entry.second.end_ns < time_ns; });
  }

 private:
  struct Entry {
    int64_t end_ns = 0;
    uint32_t row = model::kNoRow;
    uint32_t snapshot = model::kNoRow;  // the last that had such an event
    uint32_t alike = 0;                 // how many it had
  };

  absl::flat_hash_map<std::tuple<int64_t, uint64_t, uint32_t>, Entry> entries_;
};

using LossCounts = std::map<std::string, uint64_t>;

LossCounts LossesBetween(const Records& records, int64_t from_ns, int64_t to_ns) {
  LossCounts counts;
  for (const format::Loss& loss : records.losses) {
    if (loss.start_ns > to_ns || loss.end_ns() < from_ns) continue;
    counts[std::string(records.strings[loss.reason])] += loss.count;
  }
  return counts;
}

class SnapshotMerger {
 public:
  // Add them in order of their ends. `later_start_ns` is the earliest start of those to come.
  void Add(FileContents part, bool starts_first, int64_t later_start_ns) {
    AddLosses(part);
    // The others restate the allocations that were live at their starts.
    if (!starts_first) {
      auto& memory = part.records.memory;
      const auto is_restated = [&](auto& row) { return row.time_ns < part.state.start_ns(); };
      memory.erase(std::remove_if(memory.begin(), memory.end(), is_restated), memory.end());
    }
    // The GPU's clock is not quite the host's, so a snapshot can have work from before its start.
    AddRows(part.records, later_start_ns - base::kSecondNs);
    merged_.summary.gaps += part.summary.gaps;
    covered_from_ns_ = std::min(covered_from_ns_, part.state.start_ns());
    if (starts_first) first_state_ = part.state;
    if (parts_++ > 0 && !merged_.state.finished()) {
      ++losses_[std::string(base::LossName(base::Loss::kCutShort))];
    }
    merged_.state = std::move(part.state);
  }

  FileContents Finish() && {
    pb::State& state = merged_.state;
    state.set_start_ns(first_state_.start_ns());
    state.set_capture(first_state_.capture());
    *state.mutable_snapshot() = first_state_.snapshot();
    state.clear_losses();
    for (const auto& [reason, count] : losses_) {
      pb::LossTotal& total = *state.add_losses();
      total.set_reason(reason);
      total.set_count(count);
    }
    // The last snapshot has every scope that is still open, so the end of any other was lost.
    for (size_t row = 0; row < scope_parts_.size(); ++row) {
      format::Scope& scope = merged_.records.scopes[row];
      if (scope.state != pb::SCOPE_OPEN || scope_parts_[row] + 1 == parts_) continue;
      scope.state = pb::SCOPE_UNCLOSED;
      scope.duration_ns = 0;
    }
    return std::move(merged_);
  }

 private:
  // A loss is clipped to each snapshot, so what both count for their common time is one loss.
  void AddLosses(const FileContents& part) {
    const int64_t from_ns = std::max(covered_from_ns_, part.state.start_ns());
    LossCounts known = LossesBetween(merged_.records, from_ns, merged_.state.until_ns());
    LossCounts repeated = LossesBetween(part.records, from_ns, merged_.state.until_ns());
    for (const pb::LossTotal& total : part.state.losses()) {
      const std::string& reason = total.reason();
      losses_[reason] += total.count() - std::min({total.count(), known[reason], repeated[reason]});
    }
  }

  void AddRows(const Records& from, int64_t forget_before_ns) {
    Records& to = merged_.records;
    format::Copier copier(from, to);
    size_t next_table = 0;
    const auto merge = [&](auto table) {
      if (next_table == recent_.size()) recent_.emplace_back();
      RecentEvents& recent = recent_[next_table++];
      copier.CopyTable(table, [&](const auto& row) {
        const auto new_row = static_cast<uint32_t>((to.*table).size());
        const uint32_t known = recent.FindOrAdd(IdentityOf(from, row), parts_, new_row);
        if constexpr (std::is_same_v<decltype(row), const format::Scope&>) NoteScope(row, known);
        return known == new_row;
      });
      recent.ForgetBefore(forget_before_ns);
    };
    std::apply(
        [&](auto... tables) { (merge(tables), ...); },
        std::tuple(&Records::scopes, &Records::counters, &Records::calls, &Records::operations,
                   &Records::syncs, &Records::memory, &Records::overheads, &Records::losses,
                   &Records::call_stacks, &Records::launch_stacks, &Records::memory_samples,
                   &Records::poll_runs, &Records::off_cpu, &Records::stack_samples));
    const auto any = [](const auto&) { return true; };
    copier.CopyTable(&Records::threads, any);
    copier.CopyTable(&Records::streams, any);
    copier.CopyTable(&Records::graph_edges, any);
    to.unfinished.clear();
    copier.CopyTable(&Records::unfinished, any);
    to.open_calls.clear();
    copier.CopyTable(&Records::open_calls, any);
  }

  void NoteScope(const format::Scope& scope, uint32_t row) {
    if (row == scope_parts_.size()) return scope_parts_.push_back(parts_);
    scope_parts_[row] = parts_;
    format::Scope& known = merged_.records.scopes[row];
    if (known.state == pb::SCOPE_CLOSED) return;
    known.state = scope.state;
    known.duration_ns = scope.duration_ns;
    known.end_thread = scope.end_thread;
  }

  FileContents merged_;  // with the state of the latest part
  pb::State first_state_;
  uint32_t parts_ = 0;
  int64_t covered_from_ns_ = format::kMaxTimeNs;
  LossCounts losses_;
  std::vector<RecentEvents> recent_;   // by table
  std::vector<uint32_t> scope_parts_;  // by merged scope: the last part that had it
};

}  // namespace

std::vector<OverlappingSnapshots> FindOverlappingSnapshots(const std::vector<std::string>& paths) {
  if (paths.size() < 2) return {};
  std::map<std::tuple<std::string, std::string, uint32_t, uint32_t>, std::vector<FoundSnapshot>>
      by_process;
  for (size_t position = 0; position < paths.size(); ++position) {
    const std::string& path = paths[position];
    if (std::error_code error; !std::filesystem::is_regular_file(path, error)) continue;
    const absl::StatusOr<pb::State> state = ReadSnapshotState(path);
    if (!state.ok() || !state->has_snapshot()) continue;
    FoundSnapshot found{{path, position, state->start_ns(), state->until_ns()}, std::nullopt};
    if (const pb::ClockSample& clock = state->clock(); clock.monotonic_ns() != 0) {
      found.boot_ns = format::ValidTime(clock.trace_ns()) - format::ValidTime(clock.monotonic_ns());
    }
    const pb::Process& process = state->process();
    by_process[{process.host(), process.program(), process.pid(), process.rank()}].push_back(
        std::move(found));
  }
  std::vector<OverlappingSnapshots> groups;
  for (auto& [process, found] : by_process) GroupByOverlap(std::move(found), groups);
  return groups;
}

absl::StatusOr<model::Trace> MergeSnapshots(OverlappingSnapshots snapshots) {
  absl::c_stable_sort(snapshots, [](const SnapshotFile& a, const SnapshotFile& b) {
    return std::pair(a.until_ns, a.start_ns) < std::pair(b.until_ns, b.start_ns);
  });
  std::vector<int64_t> start_from_ns(snapshots.size() + 1, format::kMaxTimeNs);
  for (size_t i = snapshots.size(); i-- > 0;) {
    start_from_ns[i] = std::min(start_from_ns[i + 1], snapshots[i].start_ns);
  }
  const auto with_path = [](const SnapshotFile& file, const absl::Status& status) {
    return absl::Status(status.code(), absl::StrCat(file.path, ": ", status.message()));
  };
  const auto first = absl::c_find_if(
      snapshots, [&](const SnapshotFile& file) { return file.start_ns == start_from_ns[0]; });
  SnapshotMerger merger;
  for (size_t i = 0; i < snapshots.size(); ++i) {
    absl::StatusOr<FileContents> part = ReadSnapshot(snapshots[i].path);
    if (!part.ok()) return with_path(snapshots[i], part.status());
    merger.Add(*std::move(part), &snapshots[i] == &*first, start_from_ns[i + 1]);
  }
  absl::StatusOr<model::Trace> trace = BuildNativeTrace(std::move(merger).Finish());
  if (!trace.ok()) return with_path(*first, trace.status());
  return trace;
}

}  // namespace gpuscope::import
