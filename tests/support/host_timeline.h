// Plays out a host thread and one GPU stream, so that a test states a program and not its times.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "support/trace_builder.h"

namespace gpuscope::testing {

inline constexpr int64_t kUs = 1000;
inline constexpr int64_t kMs = 1000 * kUs;

class HostTimeline {
 public:
  static constexpr int64_t kCallNs = 5 * kUs;
  static constexpr int64_t kLatencyNs = 2 * kUs;

  explicit HostTimeline(TraceBuilder& builder, uint32_t thread = 1, uint32_t device = 0)
      : builder_(builder), thread_(thread), device_(device) {}

  void Compute(int64_t ns) { now_ns += ns; }

  uint64_t Call(absl::string_view name, int64_t ns, uint32_t line = 0) {
    format::Records& records = builder_.records;
    const uint64_t correlation = builder_.Launch(now_ns, now_ns + ns, thread_);
    records.calls.back().name = records.strings.Intern(name);
    if (line != 0) {
      format::Stack frame;
      frame.function = records.strings.Intern("Run");
      frame.file = records.strings.Intern("model.cu");
      frame.line = line;
      records.call_stacks.push_back({now_ns, correlation, records.stacks.Intern(frame)});
    }
    now_ns += ns;
    return correlation;
  }

  void Kernel(int64_t ns, absl::string_view name = "k") {
    format::Shape shape;
    shape.name = builder_.records.strings.Intern(name);
    Enqueue(Call("cudaLaunchKernel", kCallNs), shape, ns);
  }

  // Launches the kernels as one graph, which is traced `whole` or node by node.
  void Graph(const std::vector<std::pair<std::string, int64_t>>& kernels_ns, bool whole = false) {
    const uint64_t correlation = Call("cudaGraphLaunch", kCallNs);
    format::Shape shape;
    int64_t total_ns = 0;
    for (const auto& [name, ns] : kernels_ns) {
      total_ns += ns;
      if (whole) continue;
      shape.name = builder_.records.strings.Intern(name);
      Enqueue(correlation, shape, ns);
    }
    shape.kind = pb::OPERATION_GRAPH;
    if (whole) Enqueue(correlation, shape, total_ns);
  }

  // Returns once the GPU is done, and `after_ns` more.
  void Block(absl::string_view name = "cudaStreamSynchronize", int64_t after_ns = 0,
             uint32_t line = 0) {
    Call(name, std::max(gpu_free_ns - now_ns, int64_t{0}) + after_ns, line);
  }

  // The last call returns only once the GPU is done.
  void ExtendCallUntilIdle() {
    now_ns = std::max(now_ns, gpu_free_ns);
    builder_.records.calls.back().duration_ns = now_ns - builder_.records.calls.back().start_ns;
  }

  // Returns once the copy is done.
  void Download(pb::MemoryKind to, int64_t ns, uint32_t line = 0) {
    format::Shape shape;
    shape.kind = pb::OPERATION_MEMCPY;
    shape.direction = pb::COPY_DTOH;
    shape.destination_kind = to;
    Enqueue(builder_.records.calls.size() + 1, shape, ns);
    Block("cudaMemcpy", 0, line);
  }

  void Scope(absl::string_view name, const std::function<void()>& body) {
    const int64_t start_ns = now_ns;
    body();
    builder_.Scope(name, start_ns, now_ns, thread_);
  }

  void Steps(int count, const std::function<void()>& body) {
    for (int i = 0; i < count; ++i) Scope("step", body);
  }

  int64_t now_ns = kMs;
  int64_t gpu_free_ns = 0;

 private:
  void Enqueue(uint64_t correlation, format::Shape shape, int64_t ns) {
    shape.device = shape.context = device_;
    const int64_t start_ns = std::max(now_ns + kLatencyNs, gpu_free_ns);
    builder_.records.operations.push_back(
        {{start_ns, ns}, correlation, 0, builder_.records.shapes.Intern(shape)});
    gpu_free_ns = start_ns + ns;
  }

  TraceBuilder& builder_;
  const uint32_t thread_;
  const uint32_t device_;
};

}  // namespace gpuscope::testing
