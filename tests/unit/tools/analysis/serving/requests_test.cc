// Requests' latencies and stories, against what a model of the server measured itself.
#include "tools/analysis/serving/requests.h"

#include <gmock/gmock.h>

#include "core/base/tally.h"
#include "support/program_builder.h"
#include "support/server_model.h"
#include "tools/report/serving_wording.h"

namespace gpuscope::analysis {
namespace {

void ExpectLatencies(const Latencies& found, std::vector<int64_t> true_ns) {
  EXPECT_EQ(found.count, true_ns.size());
  for (const auto& [percent, ns] :
       {std::pair(50, found.p50_ns), {99, found.p99_ns}, {100, found.max_ns}})
    EXPECT_LE(std::abs(ns - base::Percentile(true_ns, percent).value_or(0)), 5000) << percent;
}

TEST(Requests, HaveTheLatenciesThatTheServerMeasured) {
  // Without graphs, the host reads each token most of a step after the GPU has made it.
  for (const auto& [overlaps, max_graph_batch] : {std::pair(true, 32), {true, 8}, {false, 32}}) {
    testing::ServerOptions options;
    options.overlaps = overlaps;
    options.max_graph_batch = max_graph_batch;
    const testing::ServerRun run = testing::RunServer(options);
    std::vector<int64_t> queued_ns, first_ns, between_ns, total_ns;
    for (const auto& [id, request] : run.requests) {
      queued_ns.push_back(request.admitted_ns - request.arrival_ns);
      first_ns.push_back(request.tokens_ns.front() - request.arrival_ns);
      total_ns.push_back(request.tokens_ns.back() - request.arrival_ns);
      for (size_t i = 1; i < request.tokens_ns.size(); ++i)
        between_ns.push_back(request.tokens_ns[i] - request.tokens_ns[i - 1]);
    }
    const RequestSummary requests = run.Summarize().requests;
    ExpectLatencies(requests.queued, queued_ns);
    ExpectLatencies(requests.first_token, first_ns);
    ExpectLatencies(requests.between_tokens, between_ns);
    ExpectLatencies(requests.total, total_ns);
  }
}

TEST(Requests, EachLongGapNamesWhoseWorkOrWhatCausedIt) {
  testing::ServerOptions options;
  options.requests = 60;
  options.chunk_tokens = 1 << 20;
  options.faults = {{120, testing::ServerFault::kCollection}};
  const testing::ServerRun run = testing::RunServer(options);
  size_t behind_prompts = 0, behind_collection = 0;
  for (const auto& [id, request] : run.requests) {
    std::map<uint64_t, std::string> expected, told;
    for (size_t token = 1; token < request.tokens_ns.size(); ++token) {
      const int64_t from_ns = request.tokens_ns[token - 1], to_ns = request.tokens_ns[token];
      if (to_ns - from_ns < 60'000'000) continue;
      const auto prompt = absl::c_find_if(run.long_prompts, [&](const auto& one) {
        return from_ns < one.second && one.second < to_ns;
      });
      const bool is_prompt = prompt != run.long_prompts.end();
      ++(is_prompt ? behind_prompts : behind_collection);
      expected[token] = is_prompt ? absl::StrCat("behind the prefill of request ", prompt->first,
                                                 " (tokens=4096)")
                                  : "held up by garbage collection in step/schedule/gc";
    }
    const RequestStory story = run.Summarize(std::to_string(id)).request.value_or(RequestStory());
    EXPECT_EQ(story.tokens, request.tokens_ns.size());
    for (const TokenGap& gap : story.gaps) {
      if (gap.ns >= 60'000'000) told[gap.token] = report::GapText(gap, story.id);
    }
    EXPECT_EQ(told, expected) << id;
  }
  EXPECT_GT(behind_prompts, 5U);
  EXPECT_GT(behind_collection, 2U);
}

RequestStory StoryOf(testing::ProgramBuilder& program, const std::string& id) {
  SummaryBuilder builder;
  builder.FollowRequest(id);
  builder.Add("", program.Finish());
  return builder.Finish().request.value_or(RequestStory());
}

TEST(Requests, OneThatIsLeftOutOfStepsIsToldSo) {
  testing::ProgramBuilder program;
  for (int step = 0; step < 40; ++step) {
    program.In("step", [&] {
      program.In("decode", {{"request_id", step >= 10 && step < 16 ? 2 : 1}},
                 [&] { program.RunKernel(5'000'000); });
    });
  }
  const RequestStory story = StoryOf(program, "1");
  ASSERT_THAT(story.gaps, ::testing::SizeIs(1));
  EXPECT_EQ(story.gaps[0].token, 10U);
  EXPECT_THAT(report::GapText(story.gaps[0], "1"), ::testing::StartsWith("6 steps ran without it"));
}

TEST(Requests, StepsInsideOneScopeAreItsTokensAndAnIdMayBeUsedAgain) {
  testing::ProgramBuilder program;
  for (const int tokens : {5, 12, 7}) {
    program.now_ns += 1'000'000;
    program.In("handle_request", {{"id", 9}}, [&] {
      program.now_ns += 3'000'000;
      for (int i = 0; i < tokens; ++i) program.In("step", [&] { program.RunKernel(4'999'000); });
    });
  }
  const RequestStory story = StoryOf(program, "9");
  EXPECT_EQ(story.namesakes, 2U);
  EXPECT_EQ(story.tokens, 12U);
  EXPECT_EQ(story.queued_ns, 3'000'000);
  EXPECT_EQ(story.first_token_ns, 8'000'000);
  EXPECT_EQ(story.total_ns, 63'000'000);
}

TEST(Requests, WhatTheTraceCutsOffIsUnknown) {
  testing::ServerOptions options;
  options.requests = 30;
  testing::ServerRun run = testing::RunServer(options);
  const int64_t from_ns = run.requests[1010].tokens_ns[3];
  model::MemoryLedger ledger;
  SummaryBuilder builder;
  builder.FollowRequest("1010");
  builder.Add("", model::BuildTrace(run.state, std::move(run.records), {from_ns}, ledger));
  const RequestStory story = builder.Finish().request.value_or(RequestStory());
  EXPECT_GT(story.tokens, 0U);
  EXPECT_FALSE(story.queued_ns || story.first_token_ns || story.total_ns);
}

}  // namespace
}  // namespace gpuscope::analysis
