// Predictions come true: each fix is made in a random program, and a model runs it again.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "support/outcomes/judge.h"
#include "support/outcomes/machine.h"
#include "support/outcomes/planted_faults.h"

namespace gpuscope::testing::outcomes {
namespace {

constexpr double kStepTolerance = 0.03;

class WhatifOutcomes : public ::testing::TestWithParam<std::tuple<Shape, Edits>> {};

TEST_P(WhatifOutcomes, ThePredictedStepIsWithinThreePercent) {
  const auto [shape, edits] = GetParam();
  for (uint32_t seed = 0; seed < (shape == Shape::kManySteps ? 2U : 6U); ++seed) {
    const std::string name = absl::StrCat(NameOf(shape), "_", NameOf(edits), "_", seed);
    const Trial trial = RandomTrial(shape, edits, seed);
    const Verdict verdict = Judge(trial, name);
    SCOPED_TRACE(absl::StrCat(name, ": ", Describe(trial, verdict),
                              "\nGPUSCOPE_TEST_KEEP=FOLDER keeps the traces."));
    EXPECT_NEAR(verdict.before_ns / verdict.true_before_ns, 1, 0.01);
    EXPECT_LE(verdict.low_ns, verdict.after_ns);
    EXPECT_GE(verdict.high_ns, verdict.after_ns);
    // Where the trace cannot tell, a range that owns up to it will do.
    if (trial.hides_links && verdict.RangeHoldsTruth()) continue;
    EXPECT_LE(std::abs(verdict.Error()), kStepTolerance);
  }
}

INSTANTIATE_TEST_SUITE_P(Random, WhatifOutcomes,
                         ::testing::Combine(::testing::ValuesIn(kShapes),
                                            ::testing::ValuesIn(kEdits)),
                         [](const auto& test) {
                           return NameOf(std::get<0>(test.param)) + "_" +
                                  NameOf(std::get<1>(test.param));
                         });

class PlantedFaults : public ::testing::TestWithParam<const char*> {};

TEST_P(PlantedFaults, TheFirstFindingNamesItAndItsGainComesTrue) {
  for (uint32_t seed = 0; seed < 8; ++seed) {
    const PlantedFault fault = RandomFault(GetParam(), seed);
    const nlohmann::json report = ReportOn(fault.program);
    SCOPED_TRACE(absl::StrCat("seed ", seed, ": ", Describe(fault.program), "\n",
                              report["findings"].dump(1)));
    ASSERT_FALSE(report["findings"].empty());
    const nlohmann::json& finding = report["findings"][0];
    EXPECT_EQ(finding["kind"], GetParam());
    if (!fault.scope.empty()) {
      EXPECT_EQ(finding["scope"], "ProfilerStep/" + fault.scope);
    }
    const double step_ns = MeanStepNs(Execute(fault.program), WarmUpSteps(report));
    const double gain_ns = TrueGainPerStepNs(fault.program, fault.cured, report);
    EXPECT_NEAR(finding.at("gain_per_step_ns").get<double>(), gain_ns,
                std::min(0.1 * gain_ns, kStepTolerance * step_ns));
    EXPECT_LE(finding.at("gain_low_ns"), finding.at("gain_ns"));
    EXPECT_GE(finding.at("gain_high_ns"), finding.at("gain_ns"));
    // There is no second fault, so all the fixes together gain no more.
    EXPECT_NEAR(report.at("after_fixes").at("after_ns").get<double>(), step_ns - gain_ns,
                kStepTolerance * step_ns);
  }
}

INSTANTIATE_TEST_SUITE_P(Random, PlantedFaults, ::testing::ValuesIn(kPlantedKinds),
                         [](const auto& test) { return std::string(test.param); });

TEST(HealthyModels, GetNoFinding) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    const Program program = RandomHealthyProgram(seed);
    const nlohmann::json report = ReportOn(program);
    SCOPED_TRACE(absl::StrCat("seed ", seed, ": ", Describe(program)));
    EXPECT_EQ(report["findings"], nlohmann::json::array());
    EXPECT_EQ(report.at("after_fixes"), nullptr);
  }
}

}  // namespace
}  // namespace gpuscope::testing::outcomes
