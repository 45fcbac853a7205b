// The fit of step time to load, its cliffs, and the steps' times by one argument.
#include "tools/analysis/serving/load.h"

#include <gmock/gmock.h>

#include <random>

#include "core/model/load_fit.h"
#include "support/findings.h"
#include "support/program_builder.h"
#include "support/server_model.h"

namespace gpuscope::analysis {
namespace {

using testing::RunServer;
using testing::ServerOptions;

std::map<std::string, double> CostsOfLoad(const LoadSummary& load) {
  std::map<std::string, double> costs_ns;
  for (const LoadSummary::Term& term : load.terms) costs_ns[term.argument] = term.ns_per_unit;
  return costs_ns;
}

TEST(Load, FindsWhatEachArgumentCostsDespiteStalls) {
  using ::testing::DoubleNear;
  using ::testing::Pair;
  ServerOptions options;
  for (int step = 50; step < 800; step += 40)
    options.faults[step] = testing::ServerFault::kCollection;
  const LoadSummary load = RunServer(options).Summarize().processes[0].load;
  // The model's kernels take 180 us for each request of a batch, and 24 us for each token.
  EXPECT_THAT(CostsOfLoad(load), ::testing::ElementsAre(Pair("batch", DoubleNear(180e3, 5e3)),
                                                        Pair("tokens", DoubleNear(24e3, 1e3))));
  EXPECT_NEAR(load.base_ns, 7.1e6, 0.1e6);
  EXPECT_LT(load.median_error, 0.029);
  EXPECT_FALSE(load.cliff);
}

TEST(Load, StepsWithAPrefillAloneDoNotBendTheLine) {
  ServerOptions options;
  options.gap_ms = 600;
  options.requests = 60;
  const LoadSummary load = RunServer(options).Summarize().processes[0].load;
  EXPECT_NEAR(CostsOfLoad(load)["tokens"], 24e3, 2e3);
}

TEST(Load, TakesNoColumnOfNoiseForALoad) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::vector<model::LoadColumn> columns(3);
    std::vector<double> times_ns;
    for (unsigned step = 0; step < 30 + seed * 10; ++step) {
      for (model::LoadColumn& column : columns)
        column.push_back(static_cast<double>(random() % 32));
      times_ns.push_back(1e6 * std::lognormal_distribution<>(0, 0.3)(random));
    }
    EXPECT_THAT(model::FitLoad(columns, times_ns).terms, ::testing::IsEmpty()) << seed;
  }
}

TEST(Load, ReportsACliffAndWhatRisesThere) {
  ServerOptions options;
  options.gap_ms = 33;
  options.slow_path_above = 16;
  const Summary summary = RunServer(options).Summarize();
  ASSERT_THAT(summary.findings, ::testing::SizeIs(1));
  EXPECT_THAT(
      testing::MessageOf(summary.findings[0]),
      ::testing::MatchesRegex("Step time jumps by (5[.][89]|6[.][01]). ms once batch is over "
                              "16[.] Most of the rise is in sort[.]"));
}

TEST(Load, SeesNoCliffInACurveOrAStaircase) {
  const std::map<std::string, int64_t (*)(int64_t)> curves = {
      {"square", [](int64_t batch) { return 1'000'000 + 20'000 * batch * batch; }},
      {"tiles", [](int64_t batch) { return 8'000'000 + (batch + 7) / 8 * 1'000'000; }}};
  for (const auto& [name, time_ns] : curves) {
    for (const int64_t factor : {1, 2}) {
      testing::ProgramBuilder program;
      for (int step = 0; step < 320; ++step) {
        const int64_t batch = factor == 1 ? step % 32 + 1 : int64_t{1} << step % 6;
        program.In("step", {{"batch", batch}},
                   [&, &time_ns = time_ns] { program.RunKernel(time_ns(batch)); });
      }
      const model::Trace trace = program.Finish();
      const StepLoads loads(trace, FindSteps(trace, ""));
      EXPECT_THAT(loads.fit.terms, ::testing::SizeIs(1)) << name;
      EXPECT_FALSE(loads.fit.cliff) << name << " " << factor;
    }
  }
}

TEST(Load, ASweepCanShowACliffButACountOfStepsCannot) {
  for (const int steps_for_value : {1, 20}) {
    testing::ProgramBuilder program;
    for (int step = 0; step < 400; ++step) {
      program.In("step", {{"length", 1 + step / steps_for_value}},
                 [&] { program.RunKernel(step < 100 ? 2'000'000 : 7'000'000); });
    }
    const model::Trace trace = program.Finish();
    EXPECT_EQ(StepLoads(trace, FindSteps(trace, "")).fit.cliff.has_value(), steps_for_value > 1);
  }
}

TEST(Load, AStepAddsUpItsPrefillsButNotWhatEveryLayerRepeats) {
  testing::ProgramBuilder program;
  const auto run = [&] { program.RunKernel(1'000'000); };
  program.In("session", {{"width", 5}}, [&] {
    for (int step = 0; step < 4; ++step) {
      program.In("step", {{"batch", 3}}, [&] {
        for (const int tokens : {100, 50})
          program.In("prefill", {{"tokens", tokens}}, [&] {
            program.In("inner", {{"tokens", 7}}, run);
          });
        for (int layer = 0; layer < 4; ++layer)
          program.In("layer", {{"batch", 3}, {"length", 9}}, run);
      });
    }
  });
  program.In("gc", {{"objects", 1}}, [&] { program.now_ns += 1000; });
  const model::Trace trace = program.Finish();
  std::map<std::string, std::string> values;
  for (const StepArgument& argument : ArgumentsOfSteps(trace, FindSteps(trace, "")))
    values[argument.name] = StepValue(trace, argument, 3);
  EXPECT_EQ(values,
            (decltype(values){{"batch", "3"}, {"length", "9"}, {"tokens", "150"}, {"width", "5"}}));
}

TEST(Load, GroupsGiveTheStepsTimesInOrderOfValue) {
  testing::ProgramBuilder program;
  for (int step = 0; step < 600; ++step) {
    const int64_t batch = std::array{10, 2, 2, 9}[step % 4];
    const int64_t extra_ns = batch == 9 && step > 585 ? 5'000'000 : 0;
    program.In("step", {{"batch", batch}},
               [&] { program.RunKernel(batch * 1'000'000 + extra_ns - 1000); });
  }
  GroupingBuilder groups("batch");
  SummaryBuilder builder;
  builder.GroupWith(groups);
  builder.Add("", program.Finish());
  using Row = std::tuple<std::string, uint64_t, int64_t, int64_t>;
  std::vector<Row> rows;
  const Grouping grouping = groups.Finish().value();
  rows.reserve(grouping.groups.size());
  for (const Group& group : grouping.groups)
    rows.emplace_back(group.value, group.steps.count, group.steps.p50_ns.value_or(0),
                      group.steps.p99_ns.value_or(0));
  EXPECT_THAT(rows, ::testing::ElementsAre(Row("2", 300, 2'000'000, 2'000'000),
                                           Row("9", 150, 9'000'000, 14'000'000),
                                           Row("10", 150, 10'000'000, 10'000'000)));
}

}  // namespace
}  // namespace gpuscope::analysis
