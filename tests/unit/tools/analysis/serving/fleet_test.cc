// A fleet of modelled servers, each with traffic of its own, of which one may be odd.
#include "tools/analysis/serving/fleet.h"

#include <gmock/gmock.h>

#include "support/findings.h"
#include "support/server_model.h"

namespace gpuscope::analysis {
namespace {

using testing::ServerOptions;

constexpr uint32_t kOddHost = 5;

// The odd host has little traffic, so that its steps are not the longest.
Summary SummarizeFleet(uint32_t hosts, bool has_scopes,
                       const std::function<void(ServerOptions&)>& spoil) {
  SummaryBuilder builder;
  for (uint32_t host = 0; host < hosts; ++host) {
    ServerOptions options;
    options.seed = host;
    options.host = "node" + std::to_string(host);
    options.requests = 40;
    options.gap_ms = host == kOddHost ? 60 : 20 + host * 7 % 40;
    options.has_scopes = has_scopes;
    options.long_prompt_every = 0;
    if (host == kOddHost) spoil(options);
    builder.Add(options.host, testing::RunServer(options).Trace());
  }
  return builder.Finish();
}

std::map<uint32_t, std::string> OddHosts(const Summary& summary) {
  std::map<uint32_t, std::string> odd;
  for (const Finding& finding : summary.findings) {
    if (std::holds_alternative<evidence::OddProcess>(finding.evidence))
      odd[finding.process] = finding.scope + ": " + testing::MessageOf(finding);
  }
  return odd;
}

auto IsOnlyOddHost(const std::string& cause) {
  using ::testing::HasSubstr;
  return ::testing::ElementsAre(
      ::testing::Pair(kOddHost, ::testing::AllOf(HasSubstr("node5"), HasSubstr(cause))));
}

TEST(Fleet, OneSlowKernelIsFoundAmongTwoHundredHosts) {
  const Summary summary =
      SummarizeFleet(200, true, [](ServerOptions& options) { options.attention_factor = 2; });
  ASSERT_THAT(summary.fleet.members, ::testing::SizeIs(200));
  EXPECT_EQ(summary.fleet.members[0].process, kOddHost);
  EXPECT_THAT(OddHosts(summary), IsOnlyOddHost("In the mean step, attention takes"));
  EXPECT_TRUE(absl::c_any_of(summary.fleet.members, [&](const FleetMember& other) {
    return other.p50_ns > summary.fleet.members[0].p50_ns;
  })) << "the plain times would have told as well";
}

TEST(Fleet, MoreTrafficIsNotOdd) {
  for (const bool has_scopes : {true, false}) {
    const Summary summary =
        SummarizeFleet(12, has_scopes, [](ServerOptions& options) { options.gap_ms = 5; });
    EXPECT_THAT(OddHosts(summary), ::testing::IsEmpty()) << has_scopes;
  }
}

TEST(Fleet, AHostThatIsSlowInAThirdOfItsStepsIsOdd) {
  const Summary summary = SummarizeFleet(8, true, [](ServerOptions& options) {
    options.fault_ns = 4'000'000;
    for (int step = 10; step < 3000; step += 3)
      options.faults[step] = testing::ServerFault::kSlowKernel;
  });
  EXPECT_THAT(OddHosts(summary), IsOnlyOddHost("In the mean step, sample takes"));
}

TEST(Fleet, NamesASlowHostAndRareStalls) {
  EXPECT_THAT(
      OddHosts(SummarizeFleet(8, true, [](auto& options) { options.schedule_ns = 13'000'000; })),
      IsOnlyOddHost("step/schedule: "));
  EXPECT_THAT(
      OddHosts(SummarizeFleet(
          8, true, [](auto& options) { options.faults[100] = testing::ServerFault::kOffCpu; })),
      IsOnlyOddHost("off the CPU"));
  EXPECT_THAT(
      OddHosts(SummarizeFleet(8, false, [](auto& options) { options.attention_factor = 3; })),
      IsOnlyOddHost("attention"));
}

}  // namespace
}  // namespace gpuscope::analysis
