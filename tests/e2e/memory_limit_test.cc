#include <gmock/gmock.h>

#include <string>
#include <tuple>

#include "support/sandbox.h"

namespace gpuscope::testing {
namespace {

// The mode, and the budget in MiB.
class MemoryLimit : public ::testing::TestWithParam<std::tuple<std::string, int>> {};

TEST_P(MemoryLimit, HoldsWithEveryKindOfLoadAtOnce) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer's own memory would drown the figure";
  const auto& [mode, budget_mib] = GetParam();
  std::string loads =
      "scopes,names,long_names,long_arguments,many_arguments,leaked_ranges,leaked_arguments,"
      "leaked_text,depth,allocations,live";
  // The simulator's own memory is measured too, and would take much of the smallest budget.
  if (budget_mib > 8) loads += ",launches,graphs,deep_graphs";
  // Each capture restates what is open, so leaks would only make this slow.
  if (mode == "manual") loads = "names,long_arguments,launches,captures,live";
  Sandbox sandbox;
  const auto peak_kib = [&](const char* milliseconds, const Environment& settings) {
    return std::stoi(sandbox
                         .Trace({Built("tests/flight_scenarios"), "stress", milliseconds, loads},
                                OnSimulator(settings))
                         .out);
  };
  const int off_kib = peak_kib("50", {{"GPUSCOPE", "0"}});
  const int on_kib = peak_kib("1500", {{"GPUSCOPE", mode},
                                       {"GPUSCOPE_TRIGGER", mode == "flight" ? "crash" : ""},
                                       {"GPUSCOPE_COOLDOWN", "0s"},
                                       {"GPUSCOPE_MEMORY", std::to_string(budget_mib) + "MiB"}});
  EXPECT_LE(on_kib - off_kib, budget_mib << 10);
}

INSTANTIATE_TEST_SUITE_P(Modes, MemoryLimit,
                         ::testing::Values(std::tuple("1", 8), std::tuple("1", 64),
                                           std::tuple("manual", 16), std::tuple("flight", 8),
                                           std::tuple("flight", 64)));

}  // namespace
}  // namespace gpuscope::testing
