#include "tools/import/path_limits.h"

#include <gmock/gmock.h>

#include "core/format/encoder.h"
#include "support/views.h"
#include "tools/import/native/load.h"

namespace gpuscope::testing {
namespace {

// 5,000 short scopes inside one with a name of 256 KiB: over 1 GiB of paths, from a small file.
TEST(PathLimits, PathsThatAreTooLongToSpellOutAreShortenedAndCounted) {
  format::Chunk chunk;
  chunk.state.set_until_ns(1'000'000);
  chunk.state.set_finished(true);
  format::Records& records = chunk.records;
  const auto add = [&](const std::string& name, int64_t start_ns, int64_t duration_ns) {
    format::Scope& scope = records.scopes.emplace_back();
    scope.start_ns = start_ns;
    scope.duration_ns = duration_ns;
    scope.site = records.sites.Intern({records.strings.Intern(name)});
  };
  add("serve", 1, 900'000);
  add("short", 2, 1);
  add(std::string(size_t{256} << 10, 'x'), 5, 800'000);
  for (int64_t i = 0; i < 5000; ++i) add(std::to_string(i), 10 + 10 * i, 5);

  const model::Trace trace = import::ParseTrace(format::Encoder().Encode(chunk, 0).value()).value();
  Counts counts = ScopeCounts(trace);
  EXPECT_EQ(counts.size(), 5003U);
  EXPECT_EQ(counts["serve/short"], 1);
  EXPECT_EQ(counts["serve/.../4999"], 1);
  EXPECT_THAT(trace.losses, ::testing::ElementsAre(::testing::Pair("path_shortened", 5001)));
}

}  // namespace
}  // namespace gpuscope::testing
