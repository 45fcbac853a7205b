// Divides each thread's time into calls and stretches of host code. A stretch ends at a call, and
// wherever one of the program's scopes begins or ends.
#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "core/model/attribution.h"
#include "tools/replay/builder/polls.h"
#include "tools/replay/builder/window_build.h"

namespace gpuscope::replay {
namespace {

using model::kNoRow;

struct ThreadCall : Call {
  uint32_t thread = 0;
};

struct Mark {
  int64_t time_ns;
  uint32_t* task;
  bool pinned;
};

// What the window holds of one thread, or of several that work in turn.
struct ThreadRows {
  std::vector<ThreadCall> calls;
  std::vector<uint32_t> scopes;
  std::vector<Mark> marks;
  int64_t free_from_ns = 0;  // the end of a call that began before the window
  uint32_t id = 0;
};
using RowsByThread = absl::btree_map<uint32_t, ThreadRows>;

// For a table in order of thread and start, calls `visit(thread, first, last)` with the rows of
// each thread that start in the window.
template <class Row, class Visitor>
void ForEachThreadInWindow(const std::vector<Row>& rows, const Window& window, Visitor visit) {
  const auto position = [&](auto row) { return static_cast<uint32_t>(row - rows.begin()); };
  for (auto first = rows.begin(); first != rows.end();) {
    const uint32_t thread = first->thread;
    const auto end = std::partition_point(first, rows.end(),
                                          [&](const Row& row) { return row.thread == thread; });
    const auto from = [&](int64_t time_ns) {
      return std::partition_point(first, end,
                                  [&](const Row& row) { return row.start_ns < time_ns; });
    };
    visit(thread, position(from(window.start_ns)), position(from(window.end_ns())));
    first = end;
  }
}

bool IsUserScope(const model::Trace& trace, uint32_t row) {
  const format::Scope& scope = trace.records.scopes[row];
  return model::CanHaveChildren(scope) && trace.records.sites[scope.site].role == pb::SITE_USER;
}

// Where polls are recorded one by one, several in a row may be a wait. Whether they are is decided
// with the GPU's times. Returns the end of the polls that begin at `first`.
uint32_t EndOfPolls(WindowBuild& build, uint32_t first, uint32_t last) {
  const model::Trace& trace = build.trace;
  uint32_t end = first;
  while (end < last && build.classifier.Classify(trace.records.calls[end]).Has(cuda_api::kPolls) &&
         trace.call_scope[end] == trace.call_scope[first]) {
    ++end;
  }
  return end;
}

// A loop polls at a regular pace, so no one pause is most of its time.
bool IsLoop(const model::Trace& trace, uint32_t first, uint32_t end) {
  const std::vector<format::Call>& calls = trace.records.calls;
  const format::Interval time{calls[first].start_ns,
                              calls[end - 1].end_ns() - calls[first].start_ns};
  for (uint32_t row = first + 1; row < end; ++row) {
    if (calls[row].start_ns - calls[row - 1].end_ns() > time.duration_ns / 4 * 3) return false;
  }
  return IsPollingLoop(trace, calls[first].thread, time, end - first);
}

void CollectCalls(WindowBuild& build, RowsByThread& by_thread) {
  const model::Trace& trace = build.trace;
  const std::vector<format::Call>& calls = trace.records.calls;
  ForEachThreadInWindow(calls, build.window, [&](uint32_t thread, uint32_t first, uint32_t last) {
    if (first > 0 && calls[first - 1].thread == thread &&
        calls[first - 1].end_ns() > build.window.start_ns) {
      by_thread[build.ThreadKey(thread)].free_from_ns = calls[first - 1].end_ns();
    }
    ThreadRows* rows = nullptr;
    for (uint32_t row = first, examined = first; row < last;) {
      if (const uint32_t caller = trace.CallerOf(row); rows == nullptr || rows->id != caller) {
        rows = &by_thread[build.ThreadKey(caller)];
        rows->id = caller;
      }
      ThreadCall& call = rows->calls.emplace_back();
      uint32_t end = row + 1;
      if (row >= examined) {
        examined = EndOfPolls(build, row, last);
        if (examined > end && IsLoop(trace, row, examined)) end = examined;
      }
      call.start_ns = calls[row].start_ns;
      call.duration_ns = calls[end - 1].end_ns() - call.start_ns;
      call.row = row;
      call.name = calls[row].name;
      call.stack = trace.call_stack[row];
      call.scope = trace.call_scope[row];
      call.info = build.classifier.Classify(calls[row]);
      call.wait_kind = end > row + 1 ? WaitKind::kPolls : WaitKind::kNone;
      call.thread = thread;
      row = end;
    }
  });
}

// A run of polls is a wait only if the thread did nothing else that the trace shows meanwhile.
void CollectPollRuns(WindowBuild& build, RowsByThread& by_thread) {
  const model::Trace& trace = build.trace;
  const std::vector<format::PollRun>& runs = trace.records.poll_runs;
  ForEachThreadInWindow(runs, build.window, [&](uint32_t thread, uint32_t first, uint32_t last) {
    if (first == last) return;
    std::vector<ThreadCall>& calls = by_thread[build.ThreadKey(thread)].calls;
    absl::c_stable_sort(calls,
                        [](const auto& a, const auto& b) { return a.start_ns < b.start_ns; });
    const auto sorted = static_cast<ptrdiff_t>(calls.size());
    for (const format::PollRun& run : absl::MakeConstSpan(runs).subspan(first, last - first)) {
      const auto next =
          std::partition_point(calls.begin(), calls.begin() + sorted,
                               [&](const Call& c) { return c.end_ns() <= run.start_ns; });
      if (next != calls.begin() + sorted && next->start_ns < run.end_ns()) {
        // The polls have rows of their own, which lack only the stack.
        if (next->wait_kind == WaitKind::kPolls) next->stack = run.stack;
        continue;
      }
      const uint32_t scope = model::InnermostScope(trace, thread, run.start_ns);
      if (scope != model::InnermostScope(trace, thread, run.end_ns() - 1) ||
          !IsPollingLoop(trace, thread, run, run.count))
        continue;
      ThreadCall& call = calls.emplace_back();
      static_cast<format::Interval&>(call) = run;
      call.name = run.name;
      call.stack = run.stack;
      call.scope = scope;
      call.info = build.classifier.Classify({{}, 0, thread, run.name});
      call.wait_kind = WaitKind::kPolls;
      call.thread = thread;
    }
  });
}

void CollectScopes(WindowBuild& build, RowsByThread& by_thread) {
  const model::Trace& trace = build.trace;
  const std::vector<format::Scope>& scopes = trace.records.scopes;
  ForEachThreadInWindow(scopes, build.window, [&](uint32_t thread, uint32_t first, uint32_t last) {
    // An autograd thread's time belongs to its caller's scope.
    if (trace.IsAutogradThread(thread)) return;
    std::vector<uint32_t> rows;
    for (uint32_t row = model::InnermostScope(trace, thread, build.window.start_ns - 1);
         row != kNoRow && scopes[row].thread == thread; row = trace.scope_parent[row]) {
      if (IsUserScope(trace, row)) rows.push_back(row);
    }
    absl::c_reverse(rows);
    for (uint32_t row = first; row < last; ++row) {
      if (IsUserScope(trace, row)) rows.push_back(row);
    }
    if (rows.empty()) return;
    ThreadRows& own = by_thread[build.ThreadKey(thread)];
    own.id = thread;
    own.scopes.insert(own.scopes.end(), rows.begin(), rows.end());
  });
}

void CollectMarks(WindowBuild& build, RowsByThread& by_thread) {
  build.marks.resize(build.window.steps.size());
  absl::flat_hash_map<uint32_t, int64_t> previous_ends_ns;
  for (size_t i = 0; i < build.marks.size(); ++i) {
    const OutlineStep& step = build.window.steps[i];
    const uint32_t key = build.ThreadKey(step.thread);
    ThreadRows& rows = by_thread[key];
    rows.id = step.thread;
    rows.marks.push_back({step.host.start_ns, &build.marks[i].begin, false});
    rows.marks.push_back(
        {std::min(step.host.end_ns(), step.time.end_ns()), &build.marks[i].end, false});
    int64_t& previous_ns = previous_ends_ns.try_emplace(key, step.time.start_ns).first->second;
    // Requests arrive when they did, however fast the earlier ones are served.
    if (std::exchange(previous_ns, step.time.end_ns()) < step.time.start_ns)
      rows.marks.push_back({step.time.start_ns, &build.marks[i].resume, true});
  }
}

// Walks one thread's rows in order of time.
class ThreadWalker {
 public:
  ThreadWalker(WindowBuild& build, ThreadRows& rows)
      : build_(build),
        scopes_(build.trace.records.scopes),
        rows_(rows),
        lane_(static_cast<uint32_t>(build.graph.threads.size())) {
    const auto sort = [](auto& list, auto time_of) {
      const auto less = [&](const auto& a, const auto& b) { return time_of(a) < time_of(b); };
      if (!absl::c_is_sorted(list, less)) absl::c_stable_sort(list, less);
      return list.empty() ? INT64_MAX : time_of(list[0]);
    };
    now_ns_ = std::min({sort(rows.calls, [](const Call& call) { return call.start_ns; }),
                        sort(rows.scopes, [&](uint32_t row) { return scopes_[row].start_ns; }),
                        sort(rows.marks, [](const Mark& mark) { return mark.time_ns; })});
    now_ns_ = std::max({now_ns_, build.window.start_ns, rows.free_from_ns});
    build.graph.threads.push_back({{}, rows.id, static_cast<uint32_t>(build.graph.tasks.size())});
  }

  void Walk() {
    uint32_t previous_thread = rows_.id;
    for (const ThreadCall& call : rows_.calls) {
      AddHostCode(call.start_ns, previous_thread == call.thread ? call.thread : rows_.id);
      AddCall(call);
      previous_thread = call.thread;
    }
    int64_t end_ns = rows_.marks.empty() ? 0 : rows_.marks.back().time_ns;
    for (const uint32_t row : rows_.scopes)
      end_ns = std::max(end_ns, std::min(scopes_[row].end_ns(), build_.window.end_ns()));
    AddHostCode(end_ns, rows_.id);
    build_.graph.threads[lane_].end = static_cast<uint32_t>(build_.graph.tasks.size());
  }

 private:
  uint32_t Append(Task task) {
    task.lane = lane_;
    task.steady = build_.outline.is_steady(task.start_ns + task.duration_ns / 2);
    task.weight = static_cast<float>(build_.outline.weight_at(task.start_ns));
    now_ns_ = task.end_ns();
    return build_.graph.threads[lane_].tasks.emplace_back(build_.AddTask(task));
  }

  // Opens and closes scopes, and adds the marks, up to the present. Returns the next such time.
  int64_t CatchUp() {
    for (; next_mark_ < rows_.marks.size() && rows_.marks[next_mark_].time_ns <= now_ns_;
         ++next_mark_) {
      Task mark{{now_ns_, 0}};
      mark.pinned = rows_.marks[next_mark_].pinned;
      *rows_.marks[next_mark_].task = Append(mark);
    }
    for (; next_scope_ < rows_.scopes.size() &&
           scopes_[rows_.scopes[next_scope_]].start_ns <= now_ns_;
         ++next_scope_) {
      CloseScopes();
      open_.push_back(rows_.scopes[next_scope_]);
    }
    CloseScopes();
    return std::min({next_mark_ < rows_.marks.size() ? rows_.marks[next_mark_].time_ns : INT64_MAX,
                     next_scope_ < rows_.scopes.size() ? scopes_[rows_.scopes[next_scope_]].start_ns
                                                       : INT64_MAX,
                     open_.empty() ? INT64_MAX : model::OpenUntilNs(scopes_[open_.back()])});
  }

  void CloseScopes() {
    while (!open_.empty() && model::OpenUntilNs(scopes_[open_.back()]) <= now_ns_) open_.pop_back();
  }

  void AddHostCode(int64_t until_ns, uint32_t thread) {
    for (int64_t change_ns = CatchUp(); now_ns_ < until_ns; change_ns = CatchUp()) {
      Task task{{now_ns_, std::min(change_ns, until_ns) - now_ns_}};
      task.kind = TaskKind::kHostCode;
      task.scope = open_.empty() ? kNoRow : open_.back();
      task.thread = open_.empty() || thread != rows_.id ? thread : scopes_[task.scope].thread;
      Append(task);
    }
  }

  void AddCall(const ThreadCall& recorded) {
    const auto position = static_cast<uint32_t>(build_.graph.calls.size());
    // The autograd threads of several devices can be in calls at the same time.
    Task task{{now_ns_, std::max(recorded.end_ns() - now_ns_, int64_t{0})}};
    task.kind = TaskKind::kCall;
    task.call = position;
    task.scope = open_.empty() ? kNoRow : open_.back();
    task.thread = recorded.thread;
    Call& call = build_.graph.calls.emplace_back(recorded);
    static_cast<format::Interval&>(call) = task;
    call.task = Append(task);
    if (call.row != kNoRow) build_.call_of_row[call.row] = position;
  }

  WindowBuild& build_;
  const std::vector<format::Scope>& scopes_;
  const ThreadRows& rows_;
  const uint32_t lane_;
  int64_t now_ns_ = 0;
  size_t next_mark_ = 0, next_scope_ = 0;
  std::vector<uint32_t> open_;
};

}  // namespace

void AddThreads(WindowBuild& build) {
  RowsByThread by_thread;
  CollectCalls(build, by_thread);
  CollectPollRuns(build, by_thread);
  CollectScopes(build, by_thread);
  CollectMarks(build, by_thread);
  size_t calls = 0;
  for (const auto& [key, rows] : by_thread) calls += rows.calls.size();
  build.call_of_row.reserve(calls);
  for (auto& [key, rows] : by_thread) {
    if (!rows.calls.empty() || !rows.scopes.empty() || !rows.marks.empty())
      ThreadWalker(build, rows).Walk();
  }
}

}  // namespace gpuscope::replay
