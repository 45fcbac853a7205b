#include "support/server_model.h"

#include <algorithm>
#include <list>
#include <random>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/format/copier.h"

namespace gpuscope::testing {
namespace {

class ServerModel {
 public:
  explicit ServerModel(const ServerOptions& options)
      : options_(options), noise_(options.seed + 1000) {
    std::mt19937 random(options.seed);
    double at_ms = 10;
    for (int i = 0; i < options.requests; ++i) {
      at_ms += std::exponential_distribution<>(1 / options.gap_ms)(random);
      const auto prompt = static_cast<int>(32 + random() % 160);
      const bool is_long = options.long_prompt_every > 0 && i % options.long_prompt_every == 13;
      waiting_.push_back(
          {1000 + i, is_long ? kLongPrompt : prompt, static_cast<int>(16 + random() % 48)});
      run_.requests[1000 + i].arrival_ns = static_cast<int64_t>(at_ms * 1e6);
    }
  }

  ServerRun Run() && {
    for (int step = 0; !waiting_.empty() || !running_.empty(); ++step) {
      if (running_.empty()) {
        Emit();
        now_ns_ = std::max(now_ns_, run_.requests[waiting_.front().id].arrival_ns);
      }
      while (!waiting_.empty() && running_.size() < kMaxBatch &&
             run_.requests[waiting_.front().id].arrival_ns <= now_ns_) {
        run_.requests[waiting_.front().id].admitted_ns = now_ns_;
        running_.splice(running_.end(), waiting_, waiting_.begin());
      }
      Step(step);
    }
    Emit();
    for (const auto& [id, request] : run_.requests) {
      AddScope("request", {request.arrival_ns, request.tokens_ns.back() - request.arrival_ns},
               {{"request", id}}, kClient);
      AddScope("queued", {request.arrival_ns, request.admitted_ns - request.arrival_ns},
               {{"request", id}}, kClient);
    }
    run_.state.mutable_process()->set_program("server");
    run_.state.mutable_process()->set_host(options_.host);
    run_.state.set_until_ns(now_ns_ + 1);
    return std::move(run_);
  }

 private:
  static constexpr uint32_t kWorker = 1, kClient = 2;
  static constexpr size_t kMaxBatch = 32;
  static constexpr int kLongPrompt = 4096;
  static constexpr int kLayers = 4;
  using Arguments = std::vector<std::pair<const char*, int64_t>>;

  struct Active {
    int id, prompt_left, tokens_left;
  };
  struct InFlight {
    std::vector<int> ids;
    uint32_t event = 0;
    int64_t done_ns = 0;
  };

  uint32_t Name(absl::string_view text) { return run_.records.strings.Intern(text); }
  int64_t Noisy(double ns) {
    return static_cast<int64_t>(ns * std::uniform_real_distribution<>(0.97, 1.03)(noise_));
  }

  void AddScope(const char* name, format::Interval time, const Arguments& arguments,
                uint32_t thread = kWorker, const std::string& ids = "") {
    if (!options_.has_scopes) return;
    format::Records& records = run_.records;
    const auto first = static_cast<uint32_t>(records.arguments.size());
    for (const auto& [key, value] : arguments)
      records.arguments.push_back({static_cast<uint64_t>(value), Name(key)});
    if (!ids.empty()) records.arguments.push_back({Name(ids), Name("request"), pb::ARGUMENT_TEXT});
    records.scopes.push_back(
        {time, thread, thread == kClient ? kWorker : 0, records.sites.Intern({Name(name)}), first,
         static_cast<uint16_t>(records.arguments.size() - first),
         static_cast<uint8_t>(thread == kClient ? pb::SCOPE_RANGE : pb::SCOPE_NESTED)});
  }

  template <class Body>
  void In(const char* name, const Arguments& arguments, Body body, const std::string& ids = "") {
    const int64_t start_ns = now_ns_ += 1000;
    now_ns_ += 1000;
    body();
    AddScope(name, {start_ns, (now_ns_ += 1000) - start_ns}, arguments, kWorker, ids);
  }

  uint64_t Call(const char* name, int64_t ns = 4000) {
    const uint64_t correlation = run_.records.calls.size() + 1;
    run_.records.calls.push_back({{now_ns_, ns}, correlation, kWorker, Name(name)});
    now_ns_ += ns + 1000;
    return correlation;
  }

  // With no `graph_launch`, the kernel has a launch of its own.
  void Kernel(const char* name, int blocks, double ns, uint64_t graph_launch = 0) {
    const uint64_t correlation = graph_launch != 0 ? graph_launch : Call("cudaLaunchKernel");
    format::Shape shape;
    shape.name = Name(name);
    shape.stream = 7;
    shape.grid[0] = options_.has_grids ? 256 * blocks : 256;
    shape.grid[1] = shape.grid[2] = 1;
    const format::Interval time{std::max(gpu_free_ns_ + 1000, now_ns_ + 2000), Noisy(ns)};
    gpu_free_ns_ = time.end_ns();
    run_.records.operations.push_back(
        {time, correlation, 0, run_.records.shapes.Intern(shape), graph_launch != 0 ? 1U : 0U});
  }

  void Decode(int batch, bool has_graph, int64_t dispatch_ns, int64_t slow_ns) {
    run_.steps_without_graph += has_graph ? 0 : 1;
    const uint64_t graph = has_graph ? Call("cudaGraphLaunch", 10'000) : 0;
    for (int layer = 0; layer < kLayers; ++layer) {
      if (!has_graph) now_ns_ += Noisy(static_cast<double>(dispatch_ns) / kLayers);
      Kernel("qkv", batch, 500e3, graph);
      Kernel("attention", batch, 40e3 * batch * options_.attention_factor, graph);
      Kernel("mlp", batch, 1200e3 + 5e3 * batch, graph);
    }
    if (batch > options_.slow_path_above) Kernel("sort", batch, 6e6);
    Kernel("sample", batch, 300e3 + static_cast<double>(slow_ns));
  }

  void Pause(ServerFault fault) {
    const int64_t ns = options_.fault_ns;
    if (fault == ServerFault::kCollection) In("gc", {}, [&] { now_ns_ += ns; });
    if (fault == ServerFault::kLoading) Call("cuModuleLoadData", ns);
    if (fault == ServerFault::kSlowCall) Call("cudaMemGetInfo", ns);
    if (fault == ServerFault::kOffCpu)
      run_.records.off_cpu.push_back({{std::exchange(now_ns_, now_ns_ + ns), ns}, ns});
  }

  void Prefill() {
    int budget = options_.chunk_tokens;
    for (Active& request : running_) {
      const int tokens = std::min(budget, request.prompt_left);
      if (tokens == 0) continue;
      In("prefill", {{"request", request.id}, {"tokens", tokens}}, [&] {
        Kernel("flash_prefill", tokens, 8e3 * tokens);
        Kernel("mlp", tokens, 16e3 * tokens);
      });
      if (tokens == kLongPrompt) run_.long_prompts.emplace_back(request.id, gpu_free_ns_);
      request.prompt_left -= tokens;
      budget -= tokens;
    }
  }

  // Waits for the tokens that are in flight.
  void Emit() {
    if (in_flight_.ids.empty()) return;
    const format::Interval time{now_ns_, std::max(in_flight_.done_ns - now_ns_, int64_t{0}) + 3000};
    run_.records.syncs.push_back({time, Call("cudaEventSynchronize", time.duration_ns), 0,
                                  format::kNoId, in_flight_.event, pb::SYNC_EVENT});
    for (const int id : std::exchange(in_flight_.ids, {}))
      run_.requests[id].tokens_ns.push_back(now_ns_);
  }

  void Step(int step) {
    InFlight now{{}, static_cast<uint32_t>(step % 2 + 1)};
    for (Active& request : running_) {
      if (request.prompt_left == 0 && request.tokens_left-- > 0) now.ids.push_back(request.id);
    }
    const auto batch = static_cast<int>(now.ids.size());
    const auto fault = batch > 0 ? options_.faults.find(step) : options_.faults.end();
    const auto is = [&](ServerFault kind) {
      return fault != options_.faults.end() && fault->second == kind;
    };
    const int64_t start_ns = now_ns_;
    In("step", {{"step", step}, {"batch", batch}}, [&] {
      In("schedule", {}, [&] {
        now_ns_ += Noisy(static_cast<double>(options_.schedule_ns));
        if (fault != options_.faults.end()) Pause(fault->second);
      });
      Prefill();
      if (batch == 0) return Emit();
      const bool misses = is(ServerFault::kGraphMiss);
      In(
          "decode", {},
          [&] {
            Decode(batch, batch <= options_.max_graph_batch && !misses,
                   misses ? options_.fault_ns : 18'000'000,
                   is(ServerFault::kSlowKernel) ? options_.fault_ns : 0);
            run_.records.syncs.push_back(
                {{now_ns_, 0}, Call("cudaEventRecord"), 0, 7, now.event, pb::SYNC_EVENT_RECORD});
          },
          absl::StrJoin(now.ids, ","));
      now.done_ns = gpu_free_ns_;
      Emit();
      in_flight_ = std::move(now);
      if (!options_.overlaps) Emit();
    });
    if (fault != options_.faults.end())
      run_.planted.push_back({{start_ns, gpu_free_ns_ - start_ns}, fault->second});
    running_.remove_if([](const Active& request) { return request.tokens_left == 0; });
  }

  const ServerOptions& options_;
  std::mt19937 noise_;
  ServerRun run_;
  std::list<Active> waiting_, running_;
  InFlight in_flight_;
  int64_t now_ns_ = 1000, gpu_free_ns_ = 0;
};

}  // namespace

model::Trace ServerRun::Trace() const {
  format::Records copy;
  format::CopyAll(records, copy);
  model::MemoryLedger ledger;
  return model::BuildTrace(state, std::move(copy), {}, ledger);
}

analysis::Summary ServerRun::Summarize(const std::string& request) const {
  analysis::SummaryBuilder builder;
  builder.FollowRequest(request);
  builder.Add("", Trace());
  return builder.Finish();
}

ServerRun RunServer(const ServerOptions& options) { return ServerModel(options).Run(); }

}  // namespace gpuscope::testing
