// A continuous-batching server with seeded arrivals, in which faults are planted at seeded steps.
// Its scheduler runs a step ahead of the GPU. It prints each fault as "KIND START_NS END_NS", in
// real time, which is the simulator's clock.
//
//   serve marked|unmarked SEED FAULTS SIZE
//
// FAULTS is how many to plant, of each kind in turn. A SIZE of 1 makes each cost 10 to 40 ms.
#include <gpuscope/gpuscope.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <list>
#include <map>
#include <optional>
#include <random>
#include <thread>

#include "programs/cuda_work.h"
#include "programs/scenario.h"

namespace {

// The long prompt is no fault: its load accounts for its time.
enum Planted : uint8_t {
  kCollection,
  kLoading,
  kOffCpu,
  kGraphMiss,
  kSlowKernel,
  kLongPrompt,
  kNothing
};
constexpr std::array kPlantedNames = {"garbage_collection", "code_loading", "off_cpu",
                                      "graph_miss",         "slow_kernel",  "load"};
constexpr int kLayers = 4;
constexpr int kMaxBatch = 16;

int64_t NowNs() { return std::chrono::system_clock::now().time_since_epoch().count(); }
void HostWorkNs(int64_t ns) { std::this_thread::sleep_for(std::chrono::nanoseconds(ns)); }

// A child that stops its parent for as long as it is told to, as a CPU quota does.
class Freezer {
 public:
  Freezer() {
    Require(pipe(orders_.data()) == 0 && pipe(answers_.data()) == 0, "pipes");
    const pid_t parent = getpid();
    if ((child_ = fork()) != 0) return;
    close(orders_[1]);
    for (int64_t ns = 0; read(orders_[0], &ns, sizeof(ns)) == sizeof(ns);) {
      kill(parent, SIGSTOP);
      HostWorkNs(ns);
      kill(parent, SIGCONT);
      if (write(answers_[1], "", 1) != 1) break;
    }
    _exit(0);
  }
  Freezer(const Freezer&) = delete;
  Freezer& operator=(const Freezer&) = delete;
  ~Freezer() {
    close(orders_[1]);
    waitpid(child_, nullptr, 0);
  }

  void FreezeNs(int64_t ns) {
    char answer = 0;
    Require(write(orders_[1], &ns, sizeof(ns)) == sizeof(ns) && read(answers_[0], &answer, 1) == 1,
            "a freeze");
  }

 private:
  std::array<int, 2> orders_{}, answers_{};
  pid_t child_ = 0;
};

struct ServedRequest {
  int id = 0;
  int prompt = 0;
  int tokens_left = 0;
  gpuscope::Range life;
};

class Server {
 public:
  Server(bool is_marked, unsigned seed, int64_t size)
      : is_marked_(is_marked), size_(size), random_(seed) {
    for (int bucket = 1; bucket <= kMaxBatch; bucket *= 2)
      graphs_[bucket] = CaptureGraph(stream_, [&] { Forward(bucket, 0); });
    for (cudaEvent_t& event : done_)
      Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  }

  // The first hundred steps, and at least forty after each fault, are healthy.
  void Serve(int faults) {
    int steps = 0;
    for (int planted = 0, next = 100; planted < faults || steps < next; ++steps) {
      Admit();
      const bool plants = planted < faults && steps >= next && batch_.size() > 1;
      const auto fault = plants ? static_cast<Planted>(planted++ % kNothing) : kNothing;
      if (plants) next = steps + Between(40, 80);
      Step(steps, fault);
    }
    Check(cudaStreamSynchronize(stream_));
    std::printf("steps %d 0\n", steps);
  }

 private:
  int Between(int least, int most) { return std::uniform_int_distribution<>(least, most)(random_); }

  template <class... Args>
  void Open(std::optional<gpuscope::Scope>& scope, const char* name, const Args&... args) const {
    if (is_marked_) scope.emplace(name, args...);
  }

  void Launch(CUfunction kernel, int blocks, uint64_t ns) {
    std::array<void*, 1> parameters = {&ns};
    Check(cuLaunchKernel(kernel, blocks, 1, 1, 128, 1, 1, 0, stream_, parameters.data(), nullptr));
  }

  void Forward(int batch, int64_t dispatch_ns) {
    for (int layer = 0; layer < kLayers; ++layer) {
      if (dispatch_ns > 0) HostWorkNs(dispatch_ns / kLayers);
      Launch(attention_, batch, 40'000ULL * batch);
      Launch(gemm_, batch, 700'000 + 5'000 * batch);
    }
  }

  // Traffic swings between quiet and busy. With no request, the server waits for the next.
  void Admit() {
    if (batch_.empty()) {
      Check(cudaStreamSynchronize(stream_));
      HostWorkNs(next_arrival_ns_ - NowNs());
    }
    while (next_arrival_ns_ <= NowNs() && batch_.size() < kMaxBatch) {
      const int id = arrivals_++;
      batch_.push_back(
          {id, Between(16, 128), Between(16, 48),
           is_marked_ ? gpuscope::Range("request", "request", id) : gpuscope::Range()});
      const double mean_gap_ns = id / 100 % 2 == 0 ? 18e6 : 60e6;
      next_arrival_ns_ +=
          static_cast<int64_t>(std::exponential_distribution<>(1 / mean_gap_ns)(random_));
    }
  }

  void Pause(Planted fault, int64_t ns) {
    std::optional<gpuscope::Scope> scope;
    if (fault == kCollection) {
      Open(scope, "gc");
      HostWorkNs(ns);
    } else if (fault == kLoading) {
      HostWorkNs(ns);  // the compiler
      CUmodule module = nullptr;
      Check(cuModuleLoadData(&module, "image"));
    } else if (fault == kOffCpu) {
      freezer_.FreezeNs(ns);
    }
  }

  void Decode(Planted fault, int64_t ns) {
    std::string ids;
    int count = 0;
    for (ServedRequest& request : batch_) {
      if (request.prompt > 0) continue;
      ids += (count++ == 0 ? "" : ",") + std::to_string(request.id);
      --request.tokens_left;
    }
    if (count == 0) return;
    std::optional<gpuscope::Scope> scope;
    Open(scope, "decode", "request", ids);
    const auto [bucket, graph] = *graphs_.lower_bound(count);
    if (fault == kGraphMiss) {
      Forward(bucket, ns);
    } else {
      Check(cudaGraphLaunch(graph, stream_));
    }
    Launch(sample_, count, 200'000 + (fault == kSlowKernel ? ns : 0));
  }

  void Step(int step, Planted fault) {
    // The step that is already queued hides the first milliseconds of a pause.
    const int64_t ns = fault == kNothing ? 0 : size_ * Between(10'000, 40'000) * 1000 + 8'000'000;
    const int64_t start_ns = NowNs();
    if (fault == kLongPrompt) batch_.back().prompt = static_cast<int>(ns / 16'000);
    const auto is_ready = [](const ServedRequest& request) { return request.prompt == 0; };
    if (fault == kGraphMiss || fault == kSlowKernel) batch_.front().prompt = 0;
    {
      std::optional<gpuscope::Scope> scope;
      Open(scope, "step", "batch", std::count_if(batch_.begin(), batch_.end(), is_ready));
      HostWorkNs(500'000);
      Pause(fault, ns);
      Decode(fault, ns);
      for (ServedRequest& request : batch_) {
        if (is_ready(request)) continue;
        std::optional<gpuscope::Scope> prefill;
        Open(prefill, "prefill", "request", request.id, "tokens", request.prompt);
        Launch(prefill_, request.prompt, request.prompt * 16'000ULL);
        request.prompt = 0;
      }
      Check(cudaEventRecord(done_[step % 2], stream_));
      if (step > 0) Check(cudaEventSynchronize(done_[1 - step % 2]));
    }
    batch_.remove_if([](const ServedRequest& request) { return request.tokens_left == 0; });
    if (fault != kNothing)
      std::printf("%s %" PRId64 " %" PRId64 "\n", kPlantedNames.at(fault), start_ns,
                  std::max(NowNs(), start_ns + ns));
  }

  const bool is_marked_;
  const int64_t size_;
  Freezer freezer_;  // forks before CUDA starts
  cudaStream_t stream_ = NewStream();
  CUfunction attention_ = KernelNamed("spin_attention"), gemm_ = KernelNamed("spin_gemm"),
             sample_ = KernelNamed("spin_sample"), prefill_ = KernelNamed("spin_prefill");
  std::map<int, cudaGraphExec_t> graphs_;
  std::array<cudaEvent_t, 2> done_{};
  std::mt19937 random_;
  std::list<ServedRequest> batch_;
  int arrivals_ = 0;
  int64_t next_arrival_ns_ = NowNs();
};

}  // namespace

SCENARIO(serve) {
  Server server(Argument(0) == "marked", static_cast<unsigned>(NumberArgument(1)),
                NumberArgument(3));
  server.Serve(static_cast<int>(NumberArgument(2)));
}
