// Builds the trace of a made-up program, one call after another.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>

#include "core/model/trace.h"
#include "support/trace_builder.h"

namespace gpuscope::testing {

inline constexpr int64_t kMiB = 1 << 20;

class ProgramBuilder : public TraceBuilder {
 public:
  using Arguments = std::initializer_list<std::pair<const char*, int64_t>>;

  static constexpr uint32_t kMainThread = 1;
  static constexpr int64_t kCallNs = 1'000;

  // Runs `body` in a scope.
  template <class Body>
  void In(absl::string_view name, Arguments arguments, Body body) {
    const int64_t start_ns = now_ns;
    body();
    format::Scope& scope = Scope(name, start_ns, now_ns, thread);
    scope.first_argument = static_cast<uint32_t>(records.arguments.size());
    scope.argument_count = static_cast<uint16_t>(arguments.size());
    for (const auto& [key, value] : arguments) {
      records.arguments.push_back({static_cast<uint64_t>(value), records.strings.Intern(key)});
    }
  }
  template <class Body>
  void In(absl::string_view name, Body body) {
    In(name, {}, body);
  }

  // Returns its correlation id.
  uint64_t Call(absl::string_view name, int64_t duration_ns = kCallNs) {
    const uint64_t correlation = Launch(now_ns, now_ns + duration_ns, thread);
    records.calls.back().name = records.strings.Intern(name);
    now_ns += duration_ns;
    return correlation;
  }

  // The kernel starts as its launch returns, and the host goes on when it has ended.
  void RunKernel(int64_t duration_ns, absl::string_view launch = "cudaLaunchKernel") {
    const uint64_t correlation = Call(launch);
    Kernel(correlation, now_ns, now_ns + duration_ns);
    now_ns += duration_ns;
  }

  uint32_t StackAt(uint32_t line) {
    format::Stack frame;
    frame.module = records.strings.Intern("/bin/server");
    frame.function = records.strings.Intern("Serve");
    frame.file = records.strings.Intern("server.cc");
    frame.line = line;
    return records.stacks.Intern(frame);
  }

  void AddContext(uint32_t device) {
    pb::Context& context = *state.add_contexts();
    context.set_id(static_cast<uint32_t>(state.contexts_size()));
    context.set_device(device);
  }

  void Sample(int64_t used_bytes, bool device_wide = false) {
    records.memory_samples.push_back(
        {now_ns, static_cast<uint64_t>(used_bytes), 0, static_cast<uint8_t>(device_wide)});
  }

  void Lose(const std::string& reason) {
    pb::LossTotal& loss = *state.add_losses();
    loss.set_reason(reason);
    loss.set_count(1);
  }

  model::Trace Finish() {
    state.mutable_process()->set_pid(kMainThread);
    model::MemoryLedger ledger;
    return model::BuildTrace(state, std::move(records), {}, ledger);
  }

  pb::State state;
  int64_t now_ns = 1'000;
  uint32_t thread = kMainThread;
};

}  // namespace gpuscope::testing
