#include "runtime/cupti/activity/recent_kernels.h"

#include <gtest/gtest.h>

#include <random>
#include <string>

namespace gpuscope::runtime {
namespace {

// Every name lies at one address, as when modules are unloaded and loaded.
TEST(RecentKernels, GivesWhatTheTablesWouldThoughNamesChangeAndRecordsAreCleared) {
  const std::string names[] = {"", "gemm", "gemm_nt", "gem", "softmax"};
  char address[16] = {};
  std::mt19937 random(1);
  RecentKernels recent;
  format::Records records;
  uint64_t cut_names = 0;
  for (int turn = 0; turn < 20'000; ++turn) {
    if (random() % 100 == 0) records.Clear();
    const std::string& name = names[random() % std::size(names)];
    address[name.copy(address, sizeof address)] = '\0';
    format::Shape shape;
    shape.grid[0] = random() % 2;
    shape.dynamic_shared_bytes = random() % 2;
    format::Shape expected = shape;
    const uint32_t id = recent.Intern(shape, name.empty() && turn % 2 == 0 ? nullptr : address,
                                      sizeof address, records, cut_names);
    expected.name = records.strings.Intern(name);
    ASSERT_EQ(id, records.shapes.Intern(expected)) << turn;
  }
}

}  // namespace
}  // namespace gpuscope::runtime
