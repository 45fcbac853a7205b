// The slowest steps and their findings, judged by curing the fault in a model of the server.
#include "tools/analysis/serving/tail.h"

#include <gmock/gmock.h>

#include "support/findings.h"
#include "support/program_builder.h"
#include "support/server_model.h"

namespace gpuscope::analysis {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::RunServer;
using testing::ServerFault;
using testing::ServerOptions;
using ::testing::SizeIs;

std::vector<std::string> MessagesOfFindings(const Summary& summary) {
  std::vector<std::string> messages;
  messages.reserve(summary.findings.size());
  for (const Finding& finding : summary.findings)
    messages.push_back(testing::KindOf(finding) + ": " + testing::MessageOf(finding));
  return messages;
}

TEST(Tail, AHealthyServerHasNoFindingAtAnyTraffic) {
  for (unsigned seed = 1; seed <= 12; ++seed) {
    ServerOptions options;
    options.seed = seed;
    options.gap_ms = std::array{25, 44, 150, 600}[seed % 4];
    options.requests = 80;
    const Summary summary = RunServer(options).Summarize();
    EXPECT_THAT(MessagesOfFindings(summary), IsEmpty()) << seed;
    for (const TailGroup& group : summary.processes[0].tail.groups)
      EXPECT_TRUE(group.cause.IsWork()) << seed << " " << SlowCauseName(group.cause.kind);
  }
}

TEST(Tail, NamesLongPromptsWithTheirRequests) {
  ServerOptions options;
  options.chunk_tokens = 1 << 20;
  const testing::ServerRun run = RunServer(options);
  const Summary summary = run.Summarize();
  ASSERT_THAT(MessagesOfFindings(summary),
              ::testing::ElementsAre(HasSubstr("tokens=4096 in step/prefill")));
  const Finding& finding = summary.findings[0];
  EXPECT_EQ(finding.kind, FindingKind::kSlowSteps);
  EXPECT_EQ(finding.count, run.long_prompts.size());
  EXPECT_FALSE(finding.gain) << "spreading the work saves none of it";
  std::vector<std::string> ids;
  ids.reserve(run.long_prompts.size());
  for (const auto& [id, end_ns] : run.long_prompts) ids.push_back(std::to_string(id));
  EXPECT_THAT(summary.processes[0].tail.groups[0].cause.requests,
              ::testing::UnorderedElementsAreArray(ids));

  options.max_graph_batch = 12;
  EXPECT_THAT(MessagesOfFindings(RunServer(options).Summarize()),
              ::testing::ElementsAre(HasSubstr("graph_miss"), HasSubstr("tokens=4096")));

  options.max_graph_batch = 32;
  options.has_scopes = false;
  EXPECT_THAT(
      MessagesOfFindings(RunServer(options).Summarize()),
      ::testing::Contains(::testing::AllOf(HasSubstr("slow_steps: 8 steps"), HasSubstr("mlp"))));
}

TEST(Tail, APromptThatNobodyWaitsBehindIsNoFinding) {
  testing::ProgramBuilder program;
  for (int step = 0; step < 300; ++step) {
    program.In("step", [&] {
      program.RunKernel(step % 100 == 50 ? 80'000'000 : 5'000'000);
      format::Shape shape;
      shape.name = program.records.strings.Intern(step % 100 == 50 ? "prefill" : "decode");
      program.records.operations.back().shape = program.records.shapes.Intern(shape);
    });
  }
  SummaryBuilder builder;
  builder.Add("", program.Finish());
  const Summary summary = builder.Finish();
  EXPECT_THAT(MessagesOfFindings(summary), IsEmpty());
  ASSERT_THAT(summary.processes[0].tail.groups, SizeIs(1));
  EXPECT_EQ(summary.processes[0].tail.groups[0].cause.part.name, "prefill");
}

using FaultAndCause = std::pair<ServerFault, SlowCause::Kind>;
class PlantedStalls : public ::testing::TestWithParam<FaultAndCause> {};

TEST_P(PlantedStalls, AreFoundWhenFarUnderTwoPercentOfTheTime) {
  for (const bool overlaps : {true, false}) {
    ServerOptions options;
    options.requests = 700;
    options.overlaps = overlaps;
    options.schedule_ns = overlaps ? options.schedule_ns : 10'000;
    options.faults = {{700, GetParam().first}, {1900, GetParam().first}};
    const Summary summary = RunServer(options).Summarize();
    ASSERT_THAT(MessagesOfFindings(summary),
                ::testing::ElementsAre(HasSubstr("slow_steps: 2 steps")));
    EXPECT_EQ(std::get<evidence::SlowSteps>(summary.findings[0].evidence).cause.kind,
              GetParam().second);
    const auto gain_ns = static_cast<double>(summary.findings[0].gain_ns().value_or(0));
    EXPECT_LT(gain_ns, 0.01 * static_cast<double>(summary.processes[0].steps.steady_ns));
    EXPECT_NEAR(gain_ns, 165e6, 20e6);
  }
}

TEST_P(PlantedStalls, GiveTheP99ThatTheirCureGives) {
  ServerOptions options;
  options.requests = 400;
  options.gap_ms = 80;
  const auto cured_ns =
      static_cast<double>(RunServer(options).Summarize().processes[0].tail.p99_ns);
  for (int step = 60; step < 3000; step += 60) options.faults[step] = GetParam().first;
  const Summary summary = RunServer(options).Summarize();
  const Tail& tail = summary.processes[0].tail;
  ASSERT_THAT(tail.groups, ::testing::Not(IsEmpty()));
  EXPECT_EQ(tail.groups[0].cause.kind, GetParam().second);
  EXPECT_GT(tail.p99_ns, 4 * cured_ns);
  EXPECT_NEAR(static_cast<double>(tail.groups[0].p99_without_ns), cured_ns, 0.1 * cured_ns);
  EXPECT_THAT(MessagesOfFindings(summary), SizeIs(1)) << "one fault, one finding";
}

INSTANTIATE_TEST_SUITE_P(
    Tail, PlantedStalls,
    ::testing::Values(FaultAndCause(ServerFault::kCollection, SlowCause::Kind::kGarbageCollection),
                      FaultAndCause(ServerFault::kLoading, SlowCause::Kind::kCodeLoading),
                      FaultAndCause(ServerFault::kOffCpu, SlowCause::Kind::kOffCpu),
                      FaultAndCause(ServerFault::kGraphMiss, SlowCause::Kind::kGraphMiss),
                      FaultAndCause(ServerFault::kSlowKernel, SlowCause::Kind::kSlowKernel),
                      FaultAndCause(ServerFault::kSlowCall, SlowCause::Kind::kCall)),
    [](const auto& test) { return std::string(SlowCauseName(test.param.second)); });

TEST(GraphMiss, NamesTheBatchesAndPredictsTheStepWithGraphs) {
  // With all requests there at once, the cure changes no step's batch.
  ServerOptions options;
  options.gap_ms = 0.0001;
  options.requests = 60;
  options.long_prompt_every = 0;
  const auto cured_ns =
      static_cast<double>(RunServer(options).Summarize().processes[0].steps.steady_ns);
  options.max_graph_batch = 16;
  const testing::ServerRun run = RunServer(options);
  const Summary summary = run.Summarize();
  ASSERT_THAT(MessagesOfFindings(summary),
              ::testing::ElementsAre(
                  ::testing::AllOf(HasSubstr("graph_miss"), HasSubstr("batch over 16"))));
  const Finding& finding = summary.findings[0];
  EXPECT_EQ(finding.scope, "step/decode");
  EXPECT_EQ(finding.count, run.steps_without_graph);
  const double saved_ns = static_cast<double>(summary.processes[0].steps.steady_ns) - cured_ns;
  EXPECT_NEAR(static_cast<double>(finding.gain_ns().value_or(0)), saved_ns, 0.05 * saved_ns);

  options.has_scopes = false;
  const Summary unmarked = RunServer(options).Summarize();
  ASSERT_THAT(MessagesOfFindings(unmarked), ::testing::ElementsAre(HasSubstr("graph_miss")));
  EXPECT_NEAR(static_cast<double>(unmarked.findings[0].gain_ns().value_or(0)), saved_ns,
              0.15 * saved_ns);
}

}  // namespace
}  // namespace gpuscope::analysis
