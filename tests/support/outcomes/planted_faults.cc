#include "support/outcomes/planted_faults.h"

#include <stdexcept>
#include <utility>

#include "support/outcomes/dice.h"
#include "support/outcomes/fixes.h"

namespace gpuscope::testing::outcomes {
namespace {

// The parts of a sound step, whose kernels take `gpu_ns` and whose host code takes far less.
struct SoundStep {
  explicit SoundStep(Dice& dice) : steps(dice.Between(20, 60)), gpu_ns(dice.Ns(kMs, 3, 40)) {
    const int layers = dice.Between(2, 8);
    prepare = Scope("prepare", Host(dice.Ns(gpu_ns, 0.2, 0.6)));
    forward = Scope("forward", Times(layers, Host(5 * kUs) + Kernel("gemm", gpu_ns / layers)));
    if (dice.OneIn(2)) throttle = Scope("throttle", Record(0) + EventSync(0, 1));
  }

  int steps;
  int64_t gpu_ns;
  Code prepare, forward;
  Code throttle;  // a harmless wait for the step before, or nothing
};

Program Varied(int steps, const Code& step, Dice& dice) {
  Program program = Loop(steps, step);
  dice.Vary(program);
  return program;
}

void Replicate(Program& program, Dice& dice) {
  program.ranks.resize(dice.Between(2, 4), Rank(program.ranks[0]));
  program.jitter = 0.01;  // more would make the ranks wait for each other
}

PlantedFault CuredBy(const Program& program, const Fix& fix) {
  return {program, WithFixes(program, {fix}), fix.target};
}

PlantedFault Allocations(const SoundStep& sound, Dice& dice) {
  const Code workspace = Scope("workspace", Free(10 * kUs) + Malloc(dice.Ns(kUs, 20, 200)));
  const Program program = Varied(sound.steps, workspace + sound.prepare + sound.forward, dice);
  Program cured = program;
  Code& step = cured.ranks[0][0].step;
  step.erase(step.begin(), step.begin() + static_cast<long>(workspace.size()));
  return {program, cured, "workspace"};
}

PlantedFault Straggler(const SoundStep& sound, Dice& dice) {
  const Code reduce = Scope("reduce", AllReduce(sound.gpu_ns / 200));
  Program cured = Varied(sound.steps, sound.forward + reduce + sound.throttle, dice);
  Replicate(cured, dice);
  Program program = cured;
  const int percent = dice.Between(130, 200);
  const int rank = dice.Between(0, static_cast<int>(program.ranks.size()) - 1);
  for (Action& action : program.ranks[rank][0].step) {
    if (action.kind == Action::kKernel) action.duration_ns = action.duration_ns * percent / 100;
  }
  return {program, cured, ""};
}

}  // namespace

PlantedFault RandomFault(const std::string& kind, uint32_t seed) {
  Dice dice(seed, 100);
  const SoundStep sound(dice);
  const auto loop = [&](const Code& step) { return Varied(sound.steps, step, dice); };
  if (kind == "sync_stall" || kind == "pageable_copy") {
    const Code wait = kind == "pageable_copy"
                          ? Download(Memory::kPageable, 8, 2 * kUs)
                          : dice.OneOf({StreamSync(), DeviceSync(), Record(1) + EventSync(1)});
    return CuredBy(loop(sound.prepare + sound.forward + Scope("readback", wait) + sound.throttle),
                   {Fix::kRemoveWait, "readback"});
  }
  if (kind == "alloc_in_loop") return Allocations(sound, dice);
  if (kind == "launch_bound") {
    const int kernels = dice.Between(100, 300);
    const int64_t kernel_ns = dice.Ns(kUs, 3, 8);
    const Code launch = Host(dice.Ns(kUs, 10, 30)) + Kernel("add", kernel_ns);
    return CuredBy(loop(Scope("forward", Times(kernels, launch)) + sound.throttle),
                   {Fix::kGraph, "forward"});
  }
  if (kind == "host_gap") {
    const Code tokenize = Scope("tokenize", Host(dice.Ns(sound.gpu_ns, 1.5, 4)));
    return CuredBy(loop(tokenize + sound.forward + sound.throttle),
                   {Fix::kScaleHost, "tokenize", 0});
  }
  if (kind == "serial_copy") {
    const int64_t copy_ns = dice.Ns(sound.gpu_ns, 0.25, 0.8);
    const Code upload = Scope("upload", Upload(Memory::kPinned, 20 * copy_ns, copy_ns));
    return CuredBy(loop(sound.prepare + upload + sound.forward + sound.throttle),
                   {Fix::kOverlap, "upload"});
  }
  if (kind == "exposed_communication") {
    const Code reduce = Scope("reduce", AllReduce(dice.Ns(sound.gpu_ns, 0.25, 0.8)));
    Program program = loop(sound.prepare + sound.forward + reduce + sound.throttle);
    Replicate(program, dice);
    return CuredBy(program, {Fix::kOverlap, "reduce"});
  }
  if (kind == "straggler") return Straggler(sound, dice);
  throw std::logic_error("no fault of kind " + kind + " can be planted");
}

Program RandomHealthyProgram(uint32_t seed) {
  Dice dice(seed, 101);
  const SoundStep sound(dice);
  const int64_t transfer_ns = dice.Ns(sound.gpu_ns, 0.1, 0.5);
  const Code throttle = Scope("throttle", Record(0) + EventSync(0, 1));
  // Long enough that filling the pipeline costs under 1%.
  const int steps = sound.steps + 100;
  switch (seed % 5) {
    case 0:
      return Varied(steps, sound.prepare + sound.forward + throttle, dice);
    case 1:  // It never waits, and so fills the launch queue.
      return Varied(steps + 1000, sound.prepare + sound.forward, dice);
    case 2:  // It waits for each step, and has next to nothing to do before the next.
      return Varied(steps, sound.forward + Scope("readback", StreamSync()), dice);
    case 3: {  // It uploads on a second stream, while the step before computes.
      const Code upload = Upload(Memory::kPinned, 20 * transfer_ns, transfer_ns, 1);
      return Varied(
          steps,
          Scope("upload", upload + Record(1, 1) + StreamWait(0, 1)) + sound.forward + throttle,
          dice);
    }
    default: {  // It communicates on a second stream, while the next step computes.
      const Code reduce = Record(1) + StreamWait(1, 1) + AllReduce(transfer_ns, 1);
      Program program = Varied(steps, sound.forward + Scope("reduce", reduce) + throttle, dice);
      Replicate(program, dice);
      return program;
    }
  }
}

}  // namespace gpuscope::testing::outcomes
