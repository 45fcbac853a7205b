#include "runtime/capture/chrome_parts.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/clock.h"
#include "core/chrome/writer.h"
#include "core/format/copier.h"

namespace gpuscope::runtime {
namespace {

// Gives each row the time that decides which side of a cut between parts it is on. Work gets the
// time of the call that launched it, so that flow arrows and the scopes drawn on the GPU stay in
// one part.
class RowTimes {
 public:
  explicit RowTimes(const format::Records& records) : call_starts_(records.calls.size()) {
    for (const format::Call& call : records.calls) {
      if (call.correlation == 0) continue;
      int64_t& start_ns = call_starts_.try_emplace(call.correlation, call.start_ns).first->second;
      start_ns = std::min(start_ns, call.start_ns);
    }
  }

  // Once a part has been cut after this time, the row is not needed again.
  template <class Row>
  int64_t operator()(const Row& row) const {
    if constexpr (std::is_same_v<Row, format::Scope> || std::is_same_v<Row, format::PythonFrame>) {
      return row.end_ns();
    } else if constexpr (std::is_same_v<Row, format::MemoryEvent> ||
                         std::is_same_v<Row, format::CallStack>) {
      return OfCall(row.correlation, row.time_ns);
    } else if constexpr (std::is_same_v<Row, format::Counter> ||
                         std::is_same_v<Row, format::MemorySample>) {
      return row.time_ns;
    } else if constexpr (std::is_same_v<Row, format::Overhead> ||
                         std::is_same_v<Row, format::Loss> ||
                         std::is_same_v<Row, format::PollRun> ||
                         std::is_same_v<Row, format::OffCpu>) {
      return row.start_ns;
    } else if constexpr (std::is_base_of_v<format::Interval, Row>) {
      return OfCall(row.correlation, row.start_ns);
    } else {
      return 0;
    }
  }

 private:
  int64_t OfCall(uint64_t correlation, int64_t otherwise_ns) const {
    const auto call = call_starts_.find(correlation);
    return call == call_starts_.end() ? otherwise_ns : call->second;
  }

  absl::flat_hash_map<uint64_t, int64_t> call_starts_;
};

// Cuts after nine tenths of the settled rows, since a call that was in progress at the settled time
// has no record yet, though its kernel may. To bound memory, at least half of all rows go, even if
// a late operation then misses its call.
int64_t ChooseCut(const format::Records& records, const RowTimes& time_of, int64_t settled_ns) {
  std::vector<int64_t> times;
  format::ForEachTable([&](auto table) {
    for (const auto& row : records.*table) times.push_back(time_of(row));
  });
  if (times.empty()) return settled_ns;
  const auto settled =
      std::count_if(times.begin(), times.end(), [&](int64_t ns) { return ns < settled_ns; });
  const auto last =
      times.begin() + std::max(static_cast<std::ptrdiff_t>(times.size() / 2), settled * 9 / 10);
  std::nth_element(times.begin(), last, times.end());
  return *last + 1;
}

// Copies the latest name of each thread that `to` mentions.
void CopyThreadNames(const format::Records& from, format::Records& to) {
  absl::flat_hash_map<uint32_t, uint32_t> names;
  for (const format::Thread& thread : from.threads) names[thread.thread] = thread.name;
  const auto copy_for = [&](const auto& rows) {
    for (const auto& row : rows) {
      if (const auto name = names.extract(row.thread)) {
        to.threads.push_back({row.thread, to.strings.Intern(from.strings[name.mapped()])});
      }
    }
  };
  copy_for(to.scopes);
  copy_for(to.calls);
}

}  // namespace

void ChromeParts::Add(const format::Chunk& chunk, int64_t settled_ns) {
  if (!status_.ok()) return;
  format::CopyAll(chunk.records, waiting_);
  // The JSON has no place for these.
  waiting_.streams.clear();
  waiting_.launch_stacks.clear();
  waiting_.stack_samples.clear();
  waiting_.poll_runs.clear();
  waiting_.off_cpu.clear();
  waiting_.graph_edges.clear();
  state_ = chunk.state;
  settled_ns_ = settled_ns;
}

void ChromeParts::WriteOlderRows(const format::Records& open_scopes) {
  format::Records part;
  format::Records rest;
  int64_t cut_ns = 0;
  {
    const RowTimes time_of(waiting_);
    cut_ns = ChooseCut(waiting_, time_of, settled_ns_);
    // A scope that spans the cut goes to both sides.
    format::CopyIf(waiting_, part, [&](const auto& row) {
      if constexpr (std::is_same_v<decltype(row), const format::Scope&>)
        return row.start_ns < cut_ns;
      return time_of(row) < cut_ns;
    });
    format::CopyIf(waiting_, rest, [&](const auto& row) { return time_of(row) >= cut_ns; });
    CopyThreadNames(waiting_, rest);
  }
  waiting_ = std::move(rest);
  WritePart(std::move(part), open_scopes, cut_ns);
}

void ChromeParts::Finish(const format::Records& open_scopes) {
  WritePart(std::exchange(waiting_, {}), open_scopes, state_.until_ns());
}

void ChromeParts::Abandon(const absl::Status& why) {
  status_.Update(why);
  waiting_ = {};
}

void ChromeParts::WritePart(format::Records part, const format::Records& open_scopes,
                            int64_t cut_ns) {
  if (!status_.ok()) return;
  format::Copier(open_scopes, part)
      .CopyTable(&format::Records::scopes, [&](const format::Scope& scope) {
        return scope.start_ns < std::min(cut_ns, state_.until_ns()) &&
               (scope.state == pb::SCOPE_OPEN ||
                scope.start_ns >= std::max(last_cut_ns_, state_.start_ns()));
      });
  // A scope that began in an earlier part is drawn from this one's start, which is the last cut
  // unless rows came late.
  int64_t from_ns = last_cut_ns_;
  for (const format::Call& call : part.calls) from_ns = std::min(from_ns, call.start_ns);
  for (const format::Scope& scope : part.scopes) {
    if (scope.end_ns() < last_cut_ns_) from_ns = std::min(from_ns, scope.start_ns - 1);
  }
  last_cut_ns_ = std::max(last_cut_ns_, cut_ns);
  const model::Window window{std::max(from_ns, state_.start_ns()), cut_ns};
  status_ = WriteFile(model::BuildTrace(state_, std::move(part), window, ledger_));
  if (status_.ok()) {
    ++parts_;
  } else {
    waiting_ = {};
  }
}

std::string ChromeParts::PartPath(int number) const {
  return number == 1 ? stem_ + ".json" : absl::StrFormat("%s.part%04d.json", stem_, number);
}

absl::Status ChromeParts::WriteFile(const model::Trace& trace) {
  // Under another name until it is whole: viewers reject a file that stops halfway.
  const std::string path = PartPath(parts_ + 1);
  const auto created = OutputFile::Create(path + ".tmp");
  if (!created.ok()) return created.status();
  OutputFile& file = **created;
  absl::Status status = chrome::WriteChromeTrace({&trace, 1}, [&](absl::string_view bytes) {
    if (base::MonotonicNs() > output_.json_deadline_ns) {
      return absl::DeadlineExceededError("out of time at exit; `gpuscope export` makes it all");
    }
    if (output_.HasRoomForJson(file.size_bytes() + bytes.size())) return file.Append(bytes);
    return absl::ResourceExhaustedError("it used up its share of GPUSCOPE_DISK");
  });
  if (status.ok()) status = file.Rename(path);
  if (status.ok()) {
    output_.used_bytes += file.size_bytes();
  } else {
    file.Remove();
  }
  return status;
}

std::string ChromeParts::Summary() const {
  std::string text = parts_ == 0 ? "no JSON" : PartPath(1);
  if (parts_ > 1) absl::StrAppend(&text, " (", parts_, " parts)");
  if (!status_.ok()) absl::StrAppend(&text, " (JSON stopped: ", status_.message(), ")");
  return text;
}

}  // namespace gpuscope::runtime
