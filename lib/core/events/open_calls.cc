#include "core/events/open_calls.h"

#include <algorithm>

#include "core/events/stack_rows.h"
#include "crash.pb.h"

namespace gpuscope::events {

void BegunCall::Save(crashpb::OpenCall& to) const {
  to.set_start_ns(start_ns);
  to.set_correlation(correlation);
  to.set_thread(thread);
  to.set_event(event);
}

BegunCall BegunCall::Restore(const crashpb::OpenCall& from) {
  return {format::ValidTime(from.start_ns()), from.correlation(), from.thread(), from.event()};
}

void OpenCalls::Begin(int64_t start_ns, uint64_t correlation, uint32_t thread,
                      const EventView& event) {
  calls_[thread] = {start_ns, correlation, thread, std::string(event.bytes())};
}

void OpenCalls::Restate(const HostFacts& host, int64_t until_ns, format::Records& to) const {
  StackRows stack_rows(host, to);
  for (const auto& [thread, begun] : calls_) {
    if (begun.start_ns <= record_lost_ns_) continue;
    const EventView event(begun.event);
    format::Call& call = to.open_calls.emplace_back();
    call.start_ns = begun.start_ns;
    call.duration_ns = std::max(until_ns - call.start_ns, int64_t{0});
    call.correlation = begun.correlation;
    call.thread = thread;
    call.name = to.strings.Intern(event.name);
    call.domain = static_cast<uint8_t>(event.id);
    if (const uint32_t stack = stack_rows.StackOf(event); stack != 0) {
      to.call_stacks.push_back({call.start_ns, call.correlation, stack});
    }
  }
}

void OpenCalls::Save(crashpb::Decoder& to) const {
  for (const auto& [thread, call] : calls_) {
    if (call.start_ns > record_lost_ns_) call.Save(*to.add_calls());
  }
}

void OpenCalls::Restore(const crashpb::Decoder& from) {
  for (const crashpb::OpenCall& call : from.calls())
    calls_[call.thread()] = BegunCall::Restore(call);
}

}  // namespace gpuscope::events
