#include "tools/analysis/idle/unseen_work.h"

#include <gmock/gmock.h>

namespace gpuscope::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

// One thread's calls, each 5 ns long and 10 ns apart. Gives starts and ends.
std::vector<std::pair<int64_t, int64_t>> Unseen(const std::vector<std::string>& left_out,
                                                const std::vector<std::string>& calls,
                                                int contexts = 1) {
  model::Trace trace;
  for (const std::string& name : left_out) trace.state.mutable_cupti()->add_left_out(name);
  for (int i = 0; i < contexts; ++i) trace.state.add_contexts();
  for (size_t i = 0; i < calls.size(); ++i) {
    trace.records.calls.push_back(
        {{10 * static_cast<int64_t>(i), 5}, 0, 1, trace.records.strings.Intern(calls[i])});
  }
  std::vector<std::pair<int64_t, int64_t>> times;
  for (const format::Interval& time : analysis::TimesOfUnrecordedWork(trace)) {
    times.emplace_back(time.start_ns, time.end_ns());
  }
  return times;
}

TEST(UnseenWork, LastsUntilTheWholeDeviceWasWaitedFor) {
  const std::vector<std::string> calls = {"cudaMemcpyAsync", "cudaStreamSynchronize",
                                          "cudaDeviceSynchronize", "cudaLaunchKernel",
                                          "cudaMemset"};
  EXPECT_THAT(Unseen({}, calls), IsEmpty());
  EXPECT_THAT(Unseen({"copies"}, calls), ElementsAre(Pair(0, 25)));
  EXPECT_THAT(Unseen({"memsets"}, calls), ElementsAre(Pair(40, format::kMaxTimeNs)));
  EXPECT_THAT(Unseen({"copies"}, calls, /*contexts=*/2), ElementsAre(Pair(0, format::kMaxTimeNs)));
}

TEST(UnseenWork, AGraphMayHoldSomeUnlessItIsTimedWhole) {
  const std::vector<std::string> calls = {"cuGraphLaunch", "cuCtxSynchronize"};
  EXPECT_THAT(Unseen({"copies"}, calls), ElementsAre(Pair(0, 15)));
  EXPECT_THAT(Unseen({"copies", "graph_nodes"}, calls), IsEmpty());
}

}  // namespace
}  // namespace gpuscope::testing
