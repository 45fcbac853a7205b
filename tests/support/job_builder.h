// Makes up the traces of a job whose ranks compute, then meet in a collective, again and again.
#pragma once

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/model/trace.h"
#include "support/trace_builder.h"

namespace gpuscope::testing {

inline void AddKernel(TraceBuilder& builder, absl::string_view name, int64_t start_ns,
                      int64_t end_ns, uint32_t device = 0, uint64_t correlation = 0) {
  format::Shape shape;
  shape.name = builder.records.strings.Intern(name);
  shape.device = device;
  builder.records.operations.push_back(
      {{start_ns, end_ns - start_ns}, correlation, 0, builder.records.shapes.Intern(shape)});
}

struct Job {
  struct Rank {
    int64_t clock_ns = 0;  // how far its clock is ahead
    int64_t drift_ppm = 0;
    int64_t extra_ns = 0;  // of computation before each collective
    int first_step = 0;    // of those in its trace
    int last_step = INT32_MAX;
  };

  // Each rank is on a host of its own.
  std::vector<model::Trace> Build() const {
    std::mt19937_64 random(seed);
    const auto up_to = [&](int64_t most) { return static_cast<int64_t>(random() % (most + 1)); };
    std::vector<TraceBuilder> builders(ranks.size());
    int64_t now_ns = kStartNs;
    for (int step = 0; step < steps; ++step) {
      const int64_t step_start_ns = now_ns;
      for (int layer = 0; layer < layers; ++layer) {
        std::vector<int64_t> arrivals;
        arrivals.reserve(ranks.size());
        for (const Rank& rank : ranks) {
          arrivals.push_back(now_ns + end_jitter_ns + compute_ns + rank.extra_ns +
                             up_to(jitter_ns));
        }
        const int64_t done_ns = *std::max_element(arrivals.begin(), arrivals.end()) + transfer_ns;
        for (size_t r = 0; r < ranks.size(); ++r) {
          const int64_t end_ns = done_ns + up_to(end_jitter_ns);
          if (!Sees(r, step)) continue;
          const uint64_t launch = builders[r].Launch(On(r, now_ns), On(r, now_ns) + 10);
          AddKernel(builders[r], "gemm", On(r, now_ns + end_jitter_ns), On(r, arrivals[r]), 0,
                    launch);
          AddKernel(builders[r], collective, On(r, arrivals[r]), On(r, end_ns), 0, launch);
          builders[r].Launch(On(r, now_ns) + 10, On(r, done_ns));
          builders[r].records.calls.back().name =
              builders[r].records.strings.Intern("cudaStreamSynchronize");
        }
        now_ns = done_ns;
      }
      for (size_t r = 0; r < ranks.size(); ++r) {
        if (Sees(r, step)) builders[r].Scope("step", On(r, step_start_ns), On(r, now_ns));
      }
    }
    std::vector<model::Trace> traces;
    for (size_t r = 0; r < ranks.size(); ++r) {
      pb::State& state = traces.emplace_back(builders[r].Build()).state;
      state.set_start_ns(traces[r].records.scopes.front().start_ns);
      state.set_until_ns(traces[r].records.operations.back().end_ns());
      state.mutable_process()->set_has_rank(true);
      state.mutable_process()->set_rank(static_cast<uint32_t>(r));
      state.mutable_process()->set_host(absl::StrCat("node", r));
    }
    return traces;
  }

  bool Sees(size_t rank, int step) const {
    return ranks[rank].first_step <= step && step <= ranks[rank].last_step;
  }
  int64_t On(size_t rank, int64_t time_ns) const {
    return time_ns + ranks[rank].clock_ns +
           (time_ns - kStartNs) * ranks[rank].drift_ppm / 1'000'000;
  }

  static constexpr int64_t kStartNs = 1'800'000'000'000'000'000;

  std::vector<Rank> ranks = std::vector<Rank>(4);
  uint64_t seed = 1;
  int steps = 12;
  int layers = 4;
  int64_t compute_ns = 2'000'000;
  int64_t jitter_ns = 200'000;
  int64_t transfer_ns = 30'000;
  int64_t end_jitter_ns = 8'000;
  const char* collective = "ncclDevKernel_AllReduce_Sum_f16_RING_LL";
};

}  // namespace gpuscope::testing
