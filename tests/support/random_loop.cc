#include "support/random_loop.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "support/host_timeline.h"

namespace gpuscope::testing {
namespace {

class LoopPlayer {
 public:
  LoopPlayer(const LoopProgram& program, uint32_t run)
      : program_(program), batches_(program.seed), noise_(program.seed * 1000 + run) {}

  LoopRun Play() {
    host_.Call("cudaMalloc", 200 * kUs);
    const int64_t start_ns = host_.now_ns;
    int64_t loading_ns = 0;
    // A pause after the last step would be no part of the loop.
    std::vector<bool> stalls(program_.steps);
    std::fill_n(stalls.begin(), program_.steps / program_.period, true);
    std::shuffle(stalls.begin(), stalls.end() - 1, std::mt19937(program_.seed));
    for (step_ = 0; step_ < program_.steps; ++step_) {
      batch_ = program_.varies_batch ? 1 + static_cast<int>(batches_() % 8) : 1;
      if (step_ == 0 && program_.loads_first) loading_ns = 80 * kMs;
      PlayStep(step_ == 0 ? loading_ns : 0);
      Pause(LoopProgram::kPauseBetweenSteps);
      if (IsRareStep()) Pause(LoopProgram::kPeriodicStall, program_.period);
      if (stalls[step_]) Pause(LoopProgram::kRandomStall, program_.period);
    }
    host_.Block("cudaDeviceSynchronize");
    const auto loop_ns = static_cast<double>(host_.now_ns - start_ns - loading_ns);
    return {builder_.Build(), loop_ns / program_.steps};
  }

 private:
  bool IsRareStep() const { return step_ % program_.period == program_.period / 2; }
  int64_t Extra(LoopProgram::Change change) const {
    return program_.change == change ? program_.change_ns : 0;
  }
  int64_t Noisy(int64_t ns) {
    return std::llround(static_cast<double>(ns) *
                        (1 + program_.jitter * std::normal_distribution()(noise_)));
  }
  void Pause(LoopProgram::Change change, int factor = 1) {
    host_.Compute(Noisy(Extra(change) * factor));
  }

  void In(LoopProgram::Marks marks, const char* name, const std::function<void()>& body) {
    if (program_.marks != marks) return body();
    host_.Scope(name, body);
    format::Records& records = builder_.records;
    format::Scope& scope = records.scopes.back();
    if (marks == LoopProgram::kRange) scope.kind = pb::SCOPE_RANGE;
    if (marks == LoopProgram::kScheduler) scope.thread = 2;
    if (!program_.names_batch) return;
    scope.first_argument = static_cast<uint32_t>(records.arguments.size());
    scope.argument_count = 1;
    records.arguments.push_back({static_cast<uint64_t>(batch_), records.strings.Intern("batch")});
  }

  void PlayStep(int64_t loading_ns) {
    const auto prepare = [&] {
      if (loading_ns > 0) host_.Call("cuModuleLoadData", loading_ns);
      host_.Compute(Noisy(program_.host_ns));
      Pause(LoopProgram::kPauseBefore);
    };
    const auto forward = [&] {
      In(LoopProgram::kForwardOnly, "forward", [&] { Forward(); });
      if (program_.waits) host_.Block();
    };
    const auto step = [&] {
      In(LoopProgram::kSideBySide, "schedule",
         [&] { In(LoopProgram::kScheduler, "plan", prepare); });
      In(LoopProgram::kSideBySide, "model", forward);
      host_.Compute(Noisy(program_.host_ns));
      Pause(LoopProgram::kPauseAfter);
    };
    In(LoopProgram::kRange, "infer", [&] { In(LoopProgram::kStep, "step", step); });
  }

  void Forward() {
    graph_.clear();
    const auto layers = static_cast<int64_t>(program_.layers);
    for (int layer = 0; layer < program_.layers; ++layer) {
      In(program_.launching == LoopProgram::kEager ? LoopProgram::kLayers : kNever, "layer", [&] {
        for (size_t i = 0; i < program_.layer_kernels_ns.size(); ++i) {
          Kernel(absl::StrCat("kernel", i),
                 program_.layer_kernels_ns[i] * batch_ +
                     (i == 0 ? Extra(LoopProgram::kSlowerKernel) / layers : 0));
        }
        Kernel("added", Extra(LoopProgram::kNewKernel) / layers);
      });
      if (layer == program_.layers / 2) Pause(LoopProgram::kPauseInside);
    }
    Kernel("kernel0", Extra(LoopProgram::kRepeatedKernel));
    Kernel("head", program_.head_ns);
    if (IsRareStep()) Kernel("checkpoint", Extra(LoopProgram::kRareKernel) * program_.period);
    if (step_ >= program_.steps / 2)
      host_.Compute(Noisy(2 * Extra(LoopProgram::kSlowerLateInTheRun)));
    if (program_.launching != LoopProgram::kEager)
      host_.Graph(graph_, program_.launching == LoopProgram::kWholeGraph);
  }

  void Kernel(const std::string& name, int64_t ns) {
    if (ns == 0) return;
    if (program_.launching == LoopProgram::kEager) return host_.Kernel(Noisy(ns), name);
    graph_.emplace_back(name, Noisy(ns));
  }

  static constexpr auto kNever = static_cast<LoopProgram::Marks>(LoopProgram::kMarkKinds);

  const LoopProgram& program_;
  std::mt19937 batches_, noise_;
  TraceBuilder builder_;
  HostTimeline host_{builder_};
  std::vector<std::pair<std::string, int64_t>> graph_;
  int step_ = 0;
  int batch_ = 1;
};

}  // namespace

LoopProgram LoopProgram::Random(uint32_t seed) {
  std::mt19937 random(seed);
  const auto between = [&](int low, int high) {
    return low + static_cast<int>(random() % static_cast<uint32_t>(high - low + 1));
  };
  LoopProgram program;
  program.seed = seed;
  program.marks = between(0, 2) == 0 ? kNone : static_cast<Marks>(between(1, kMarkKinds - 1));
  program.launching = between(0, 1) == 0 ? kEager : static_cast<Launching>(between(1, 2));
  program.steps = between(30, 90);
  program.layers = between(1, 8);
  program.layer_kernels_ns.resize(between(1, 4));
  for (int64_t& ns : program.layer_kernels_ns) ns = between(20, 600) * kUs;
  program.head_ns = between(0, 3) == 0 ? 0 : between(20, 600) * kUs;
  program.host_ns = between(0, 500) * kUs;
  program.waits = between(0, 2) > 0;
  program.varies_batch = between(0, 2) == 0;
  program.names_batch = between(0, 1) == 0;
  program.loads_first = between(0, 1) == 0;
  program.jitter = between(0, 5) / 100.0;
  program.change = static_cast<Change>(between(0, kChangeKinds - 1));
  program.period = between(3, program.steps / 3);
  return program;
}

std::string LoopProgram::Describe() const {
  return absl::StrCat("seed ", seed, ": marks ", marks, ", launching ", launching, ", ", steps,
                      " steps of ", layers, " x ", layer_kernels_ns.size(), " kernels",
                      head_ns > 0 ? ", head" : "", waits ? ", waits" : "",
                      varies_batch ? ", batches" : "", loads_first ? ", loads" : "", ", change ",
                      change, ", period ", period);
}

LoopRun PlayLoop(const LoopProgram& program, uint32_t run) {
  return LoopPlayer(program, run).Play();
}

}  // namespace gpuscope::testing
