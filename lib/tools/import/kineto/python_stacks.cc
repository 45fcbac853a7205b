#include "tools/import/kineto/python_stacks.h"

#include <optional>
#include <tuple>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"

namespace gpuscope::import {
namespace {

// Python's own limit on recursion is a thousand.
constexpr size_t kMaxDepth = 2048;

struct Place {
  absl::string_view file, function;
  uint32_t line = 0;
};

std::optional<Place> ParsePlace(absl::string_view name) {
  const size_t close = name.rfind("): ");
  const size_t open = close == name.npos ? name.npos : name.rfind('(', close);
  Place place;
  if (open == name.npos ||
      !absl::SimpleAtoi(name.substr(open + 1, close - open - 1), &place.line)) {
    return std::nullopt;
  }
  place.file = name.substr(0, open);
  place.function = name.substr(close + 3);
  return place;
}

// A moment whose stack is wanted.
struct Question {
  uint32_t thread;
  int64_t time_ns;
  uint32_t* stack;
};

std::vector<Question> AskOf(format::Records& records) {
  std::vector<Question> questions;
  records.call_stacks.reserve(records.call_stacks.size() + records.calls.size());
  for (const format::Call& call : records.calls) {
    records.call_stacks.push_back({call.start_ns, call.correlation, 0});
    questions.push_back(
        {call.thread, call.start_ns + call.duration_ns / 2, &records.call_stacks.back().stack});
  }
  for (format::MemoryEvent& event : records.memory) {
    questions.push_back({event.thread, event.time_ns, &event.stack});
  }
  absl::c_sort(questions, [](const Question& a, const Question& b) {
    return std::tie(a.thread, a.time_ns) < std::tie(b.thread, b.time_ns);
  });
  return questions;
}

uint32_t InternFrame(format::Records& records, absl::string_view name, uint32_t caller) {
  const Place place = ParsePlace(name).value_or(Place());
  format::Stack stack;
  stack.caller = caller;
  stack.function = records.strings.Intern(place.function);
  stack.file = records.strings.Intern(place.file);
  stack.line = place.line;
  return records.stacks.Intern(stack);
}

}  // namespace

void PythonStacks::AddFrame(absl::string_view name, format::Interval time, uint32_t thread) {
  if (ParsePlace(name)) frames_.push_back({time, thread, names_.Intern(name)});
}

void PythonStacks::Attach(format::Records& records) && {
  std::vector<Frame> frames = std::move(frames_);
  if (frames.empty()) return;
  absl::c_stable_sort(frames, [](const Frame& a, const Frame& b) {
    return std::tie(a.thread, a.start_ns, b.duration_ns) <
           std::tie(b.thread, b.start_ns, a.duration_ns);
  });
  std::vector<const Frame*> running;
  std::vector<uint32_t> stacks;  // of the outermost running frames; made only when asked for
  const auto leave_ended = [&](uint32_t thread, int64_t time_ns) {
    while (!running.empty() &&
           (running.back()->thread != thread || running.back()->end_ns() <= time_ns)) {
      running.pop_back();
    }
    stacks.resize(std::min(stacks.size(), running.size()));
  };
  auto next = frames.cbegin();
  for (const Question& question : AskOf(records)) {
    for (; next != frames.cend() &&
           std::tie(next->thread, next->start_ns) <= std::tie(question.thread, question.time_ns);
         ++next) {
      leave_ended(next->thread, next->start_ns);
      if (running.size() < kMaxDepth) running.push_back(&*next);
    }
    leave_ended(question.thread, question.time_ns);
    while (stacks.size() < running.size()) {
      stacks.push_back(InternFrame(records, names_[running[stacks.size()]->name],
                                   stacks.empty() ? 0 : stacks.back()));
    }
    if (!stacks.empty()) *question.stack = stacks.back();
  }
  auto& rows = records.call_stacks;
  rows.erase(std::remove_if(rows.begin(), rows.end(), [](auto& row) { return row.stack == 0; }),
             rows.end());
}

}  // namespace gpuscope::import
