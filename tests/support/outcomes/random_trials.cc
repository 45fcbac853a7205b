#include "support/outcomes/random_trials.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "support/outcomes/dice.h"
#include "support/outcomes/machine.h"

namespace gpuscope::testing::outcomes {
namespace {

// Draws one program. Its step has these scopes, in this order:
//   next_batch  prepare  upload  workspace  forward/layer  reduce  readback  postprocess
// Each statement rolls the dice once at most, since the order within an expression is not fixed.
class Author {
 public:
  Author(Shape shape, Dice& dice) : shape_(shape), dice_(dice) {}

  Program Write() {
    Code forward = Forward();
    Code step;
    if (shape_ == Shape::kProducer) step = Scope("next_batch", Take());
    step = std::move(step) + Scope("prepare", Host(dice_.Ns(size_ns_, 0.05, 1.5)));
    step = std::move(step) + UploadScope();
    const bool allocates = shape_ != Shape::kTwoDevices && dice_.OneIn(6);
    if (allocates) step = std::move(step) + Workspace();
    step = std::move(step) + Scope("forward", forward);
    if (shape_ == Shape::kRanks) {
      step = std::move(step) + Scope("reduce", AllReduce(dice_.Ns(size_ns_, 0.05, 0.8)));
      step = std::move(step) + Kernel("update", dice_.Ns(size_ns_, 0.02, 0.2));
      movable_.emplace_back("reduce");
    }
    step = std::move(step) + Readback();
    if (dice_.OneIn(2))
      step = std::move(step) + Scope("postprocess", Host(dice_.Ns(size_ns_, 0.05, 0.6)));

    Program program = Loop(Steps(), step);
    dice_.Vary(program);
    if (shape_ == Shape::kProducer) AddProducer(program);
    if (shape_ == Shape::kRanks) AddRanks(program);
    return program;
  }

  // Adds nothing if the program has no place for such a fix.
  void AddFix(Fix::Kind kind, std::vector<Fix>& fixes) {
    const std::vector<std::string> targets[] = {waiting_, hosts_, kernels_, {"forward"}, movable_};
    const std::vector<std::string>& names = targets[kind];
    if (names.empty()) return;
    const std::string& name = names[dice_.Between(0, static_cast<int>(names.size()) - 1)];
    fixes.push_back({kind, name, dice_.OneOf({0.1, 0.25, 0.5, 0.7, 1.5, 2.0})});
  }

  bool has_links() const { return has_links_; }

 private:
  int Steps() {
    if (shape_ == Shape::kManySteps) return dice_.Between(1200, 3000);
    return shape_ != Shape::kRanks && dice_.OneIn(4) ? dice_.Between(5, 10) : dice_.Between(20, 50);
  }

  // Layers of three kernels, with a little host code before each.
  Code Layers(const std::string& main_kernel, int stream) {
    const bool is_small = shape_ != Shape::kManySteps && dice_.OneIn(2);
    const int layers = shape_ == Shape::kManySteps ? 1
                       : is_small                  ? dice_.Between(15, 40)
                                                   : dice_.Between(1, 6);
    const int64_t main_ns = is_small ? dice_.Ns(kUs, 4, 40) : dice_.Ns(kUs, 300, 4000);
    const int64_t norm_ns = std::max(2 * kUs, dice_.Ns(main_ns, 0.03, 0.3));
    const int64_t attend_ns = dice_.Ns(main_ns, 0.4, 1);
    const int64_t host_ns = is_small ? dice_.Ns(kUs, 2, 30) : dice_.Ns(main_ns, 0.01, 1);
    size_ns_ += layers * std::max(main_ns + norm_ns + attend_ns, 3 * (host_ns + 5 * kUs));
    kernels_.push_back(main_kernel);
    const Code host = Host(host_ns);
    return Times(layers, Scope("layer", host + Kernel("rms_norm", norm_ns, stream) + host +
                                            Kernel("attend", attend_ns, stream) + host +
                                            Kernel(main_kernel, main_ns, stream)));
  }

  Code Forward() {
    Code code = Layers("gemm", 0);
    if (shape_ == Shape::kStreams) {
      has_links_ = true;
      Code fork = Kernel("embed", dice_.Ns(size_ns_, 0.02, 0.2)) + Record(1);
      Code join;
      for (int stream = dice_.Between(1, 2); stream > 0; --stream) {
        const std::string name = stream == 1 ? "expert" : "router";
        kernels_.push_back(name);
        fork = std::move(fork) + StreamWait(stream, 1) +
               Kernel(name, dice_.Ns(size_ns_, 0.2, 1.6), stream) + Record(1 + stream, stream);
        join = std::move(join) + StreamWait(0, 1 + stream);
      }
      return fork + code + join + Kernel("combine", dice_.Ns(size_ns_, 0.02, 0.2));
    }
    if (shape_ == Shape::kTwoDevices) {
      has_links_ = true;
      last_stream_ = kStreamsPerDevice;
      return code + Record(1) + StreamWait(last_stream_, 1) + Layers("expert", last_stream_);
    }
    return code;
  }

  Code UploadScope() {
    if (dice_.OneIn(3)) return {};
    const bool is_pageable = dice_.OneIn(3);
    (is_pageable ? waiting_ : movable_).emplace_back("upload");
    const int64_t duration_ns = dice_.Ns(size_ns_, 0.03, 1.2);
    return Scope("upload", Upload(is_pageable ? Memory::kPageable : Memory::kPinned,
                                  20 * duration_ns, duration_ns));
  }

  Code Workspace() {
    waiting_.emplace_back("workspace");
    // The free's own cost is small, since no trace can tell it from its wait.
    return Scope("workspace", Free(4 * kUs) + Malloc(dice_.Ns(size_ns_, 0.01, 0.1)));
  }

  Code Readback() {
    const int stream = last_stream_;
    const int style = dice_.Between(0, 7);
    if (style >= 6) return {};
    waiting_.emplace_back("readback");
    has_links_ |= style >= 4;
    const Code waits[] = {StreamSync(stream),
                          DeviceSync(DeviceOf(stream)),
                          Download(Memory::kPageable, 64, 2 * kUs, stream),
                          Download(Memory::kPinned, 64, 2 * kUs, stream) + StreamSync(stream),
                          Record(0, stream) + EventSync(0),
                          Record(0, stream) + EventSync(0, 1)};
    return Scope("readback", waits[style]);
  }

  // It sets the pace: a hand-over that nobody waits for leaves no sign in a trace.
  void AddProducer(Program& program) {
    Program alone = program;
    alone.ranks[0].emplace_back(Post());
    const auto step_ns = static_cast<int64_t>(MeanStepNs(Execute(alone)));
    program.ranks[0].emplace_back(Scope("load_batch", Host(dice_.Ns(step_ns, 1.4, 3))) + Post());
    hosts_ = {"load_batch", "load_batch", "prepare"};
  }

  void AddRanks(Program& program) {
    program.ranks.resize(dice_.Between(2, 4), Rank(program.ranks[0]));
    const int straggler = dice_.Between(0, static_cast<int>(program.ranks.size()) - 1);
    const Action::Kind slow_part = dice_.OneOf({Action::kKernel, Action::kHost});
    const int percent = dice_.Between(110, 170);
    for (Action& action : program.ranks[straggler][0].step) {
      if (action.kind == slow_part) action.duration_ns = action.duration_ns * percent / 100;
    }
  }

  Shape shape_;
  Dice& dice_;
  int64_t size_ns_ = 0;  // roughly what the layers take; other durations are drawn around it
  int last_stream_ = 0;
  bool has_links_ = false;
  // What each kind of fix can be aimed at.
  std::vector<std::string> waiting_, movable_, kernels_;
  std::vector<std::string> hosts_ = {"prepare", "prepare", "layer"};
};

// Returns a trial with no fixes if the program has no place for them.
Trial DrawTrial(Shape shape, Edits edits, Dice& dice) {
  Author author(shape, dice);
  Trial trial;
  trial.program = author.Write();
  trial.hides_links = author.has_links();
  if (edits != Edits::kCombined) {
    author.AddFix(static_cast<Fix::Kind>(edits), trial.fixes);
    return trial;
  }
  for (const Fix::Kind kind :
       {Fix::kRemoveWait, Fix::kScaleHost, Fix::kScaleKernel, Fix::kGraph, Fix::kOverlap}) {
    if (dice.OneIn(2)) author.AddFix(kind, trial.fixes);
  }
  if (trial.fixes.size() < 2) trial.fixes.clear();
  return trial;
}

bool ChangesStepTime(const Trial& trial) {
  Program brief = trial.program;
  brief.steps = std::min(brief.steps, 20);
  const double ratio =
      MeanStepNs(Execute(WithFixes(brief, trial.fixes))) / MeanStepNs(Execute(brief));
  return std::abs(ratio - 1) >= 0.08;
}

}  // namespace

std::string NameOf(Shape shape) {
  constexpr const char* kNames[] = {"OneStream",  "ManySteps", "Streams",
                                    "TwoDevices", "Producer",  "Ranks"};
  return kNames[static_cast<int>(shape)];
}

std::string NameOf(Edits edits) {
  constexpr const char* kNames[] = {"RemoveWait", "ScaleHost", "ScaleKernel",
                                    "Graph",      "Overlap",   "Combined"};
  return kNames[static_cast<int>(edits)];
}

Trial RandomTrial(Shape shape, Edits edits, uint32_t seed) {
  Dice dice(seed, 10 * static_cast<uint32_t>(shape) + static_cast<uint32_t>(edits));
  // Behind a slow producer, the right answer to most edits is that they gain nothing.
  const bool can_change =
      shape != Shape::kProducer || edits == Edits::kScaleHost || edits == Edits::kCombined;
  const bool must_change = can_change && (seed + seed / 4) % 4 != 3;
  for (int attempt = 0; attempt < 1000; ++attempt) {
    Trial trial = DrawTrial(shape, edits, dice);
    if (trial.fixes.empty() || (must_change && !ChangesStepTime(trial))) continue;
    trial.program.has_sync_records = seed % 2 == 0;
    trial.hides_links &= !trial.program.has_sync_records;
    return trial;
  }
  throw std::logic_error("no program of this shape is changed by these edits");
}

}  // namespace gpuscope::testing::outcomes
