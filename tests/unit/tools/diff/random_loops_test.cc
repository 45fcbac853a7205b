// Plants a change in seeded random loops, and sets each verdict against the time that the model of
// the loop really took.
#include <gmock/gmock.h>

#include <cmath>
#include <iostream>

#include "support/random_loop.h"
#include "tools/diff/comparison.h"
#include "tools/report/diff_report.h"

namespace gpuscope::testing {
namespace {

using diff::Verdict;

constexpr uint32_t kLoops = 400;
constexpr double kGate = 0.1;

diff::Side SideOfLoop(const LoopRun& run) {
  diff::Side side;
  side.Add("loop", run.trace);
  return side;
}

// One pair in four also moves between eager launches and graphs, and one in four loses its marks.
LoopProgram Rebuilt(LoopProgram program) {
  if (program.seed % 4 == 0)
    program.launching = static_cast<LoopProgram::Launching>((program.launching + 1) % 3);
  if (program.seed % 4 == 1) program.marks = LoopProgram::kNone;
  return program;
}

// Sizes the change so that the loop takes just over `ratio` times `before_ns`.
LoopRun PlayWithChange(LoopProgram& program, double before_ns, double ratio) {
  int64_t low_ns = 0, high_ns = std::llround(3 * ratio * before_ns);
  for (int i = 0; i < 10; ++i) {
    program.change_ns = (low_ns + high_ns) / 2;
    (PlayLoop(program, 1).step_ns < ratio * before_ns ? low_ns : high_ns) = program.change_ns;
  }
  program.change_ns = high_ns;
  return PlayLoop(program, 1);
}

std::string Story(const LoopProgram& program, double truth, const diff::Comparison& comparison) {
  return absl::StrCat(program.Describe(), "; truth ", truth, "\n",
                      report::DiffText(comparison, false));
}

TEST(RandomLoops, RegressionsFailTheGateAndNoVerdictIsOppositeToTheTruth) {
  uint32_t caught = 0, called_slower = 0;
  for (uint32_t seed = 0; seed < kLoops; ++seed) {
    const LoopProgram program = LoopProgram::Random(seed);
    const LoopRun before = PlayLoop(program, 0);
    LoopProgram changed = Rebuilt(program);
    const LoopRun after = PlayWithChange(changed, before.step_ns, 1.15);
    const double truth = after.step_ns / before.step_ns;
    const diff::Side old_side = SideOfLoop(before), new_side = SideOfLoop(after);

    const diff::Comparison forward = diff::Compare(old_side, new_side);
    EXPECT_THAT(forward.verdict, ::testing::AnyOf(Verdict::kSlower, Verdict::kInconclusive))
        << Story(changed, truth, forward);
    caught += forward.FailsGate(kGate) ? 1 : 0;
    called_slower += forward.verdict == Verdict::kSlower ? 1 : 0;

    const diff::Comparison backward = diff::Compare(new_side, old_side);
    EXPECT_THAT(backward.verdict, ::testing::AnyOf(Verdict::kFaster, Verdict::kInconclusive))
        << Story(changed, 1 / truth, backward);
    EXPECT_FALSE(backward.FailsGate(kGate)) << Story(changed, 1 / truth, backward);
  }
  std::cout << "of " << kLoops << " regressions: " << caught << " fail the gate, " << called_slower
            << " are called slower\n";
  EXPECT_GE(caught, kLoops * 95 / 100);
}

TEST(RandomLoops, WithNoChangeTheGatePassesWhateverTheNumberOfSteps) {
  uint32_t called_same = 0;
  for (uint32_t seed = 0; seed < kLoops; ++seed) {
    LoopProgram program = LoopProgram::Random(seed);
    const LoopRun before = PlayLoop(program, 0);
    if (seed % 2 == 0 && !program.varies_batch) program.steps *= 2;
    const LoopRun after = PlayLoop(program, 1);
    const double truth = after.step_ns / before.step_ns;
    const diff::Comparison comparison = diff::Compare(SideOfLoop(before), SideOfLoop(after));
    EXPECT_THAT(comparison.verdict, ::testing::AnyOf(Verdict::kSame, Verdict::kInconclusive))
        << Story(program, truth, comparison);
    EXPECT_EQ(comparison.Gate(kGate).outcome, diff::GateResult::kPasses)
        << Story(program, truth, comparison);
    called_same += comparison.verdict == Verdict::kSame ? 1 : 0;
  }
  std::cout << "of " << kLoops << " unchanged loops: " << called_same << " are called the same\n";
  EXPECT_GE(called_same, kLoops * 80 / 100);
}

// Without a wait, a mark or a head, a pass through equal layers cannot be told from its layers.
TEST(RandomLoops, TheStepsThatAreFoundAreTheTurnsOfTheLoop) {
  for (uint32_t seed = 0; seed < kLoops; ++seed) {
    const LoopProgram program = LoopProgram::Random(seed);
    const bool is_unmarked =
        program.marks == LoopProgram::kNone || program.marks == LoopProgram::kLayers;
    if (is_unmarked && program.launching == LoopProgram::kEager && !program.waits &&
        program.head_ns == 0)
      continue;
    const analysis::Steps steps = analysis::FindSteps(PlayLoop(program, 0).trace, "");
    EXPECT_EQ(steps.all.size(), static_cast<size_t>(program.steps)) << program.Describe();
    for (size_t i = 1; i < steps.all.size(); ++i) {
      ASSERT_EQ(steps.all[i - 1].time.end_ns(), steps.all[i].time.start_ns) << program.Describe();
      ASSERT_FALSE(steps.all[i].warm_up) << program.Describe();
    }
  }
}

}  // namespace
}  // namespace gpuscope::testing
