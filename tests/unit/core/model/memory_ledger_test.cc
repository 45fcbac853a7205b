// Tests how allocations and frees become a history of live memory.
#include <gmock/gmock.h>

#include "core/model/memory_ledger.h"

namespace gpuscope::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

class Ledger : public ::testing::Test {
 protected:
  void Add(int64_t time_ns, pb::MemoryKind kind, pb::MemoryAction action, uint64_t address,
           uint64_t bytes = 0, uint64_t handle = 0) {
    records_.memory.push_back({time_ns, 0, address, bytes, handle, 0, 0, 0,
                               static_cast<uint8_t>(action), static_cast<uint8_t>(kind)});
  }

  // Each change's time and bytes.
  std::vector<std::pair<int64_t, int64_t>> Replay() {
    history_ = ledger_.Replay(records_);
    records_.Clear();
    std::vector<std::pair<int64_t, int64_t>> changes;
    changes.reserve(history_.changes.size());
    for (const model::MemoryChange& change : history_.changes)
      changes.emplace_back(change.time_ns, change.bytes);
    return changes;
  }

  format::Records records_;
  model::MemoryLedger ledger_;
  model::MemoryHistory history_;
};

TEST_F(Ledger, SortsByTimeAndAcceptsAFreeWithNoAllocation) {
  Add(3, pb::MEMORY_DEVICE, pb::MEMORY_FREE, 0x100);
  Add(1, pb::MEMORY_DEVICE, pb::MEMORY_FREE, 0x900, 64);
  Add(2, pb::MEMORY_DEVICE, pb::MEMORY_ALLOCATE, 0x100, 32);
  EXPECT_THAT(Replay(), ElementsAre(Pair(2, 32), Pair(3, -32)));
  EXPECT_EQ(history_.unmatched_frees, 1U);
}

TEST_F(Ledger, ATrackedBlockDoesNotDisplaceTheMemoryThatItStartsAt) {
  Add(1, pb::MEMORY_DEVICE, pb::MEMORY_ALLOCATE, 0x100, 1000);
  Add(2, pb::MEMORY_TRACKED, pb::MEMORY_ALLOCATE, 0x100, 10);
  Add(3, pb::MEMORY_TRACKED, pb::MEMORY_FREE, 0x100);
  EXPECT_THAT(Replay(), ElementsAre(Pair(1, 1000), Pair(2, 10), Pair(3, -10)));
}

TEST_F(Ledger, VmmMemoryLastsUntilReleasedAndUnmappedEvenIfItsHandleIsReused) {
  Add(1, pb::MEMORY_VMM, pb::MEMORY_ALLOCATE, 0, 100, /*handle=*/7);
  Add(2, pb::MEMORY_VMM, pb::MEMORY_MAP, 0x1000, 100, 7);
  Add(3, pb::MEMORY_VMM, pb::MEMORY_FREE, 0, 0, 7);
  Add(4, pb::MEMORY_VMM, pb::MEMORY_ALLOCATE, 0, 200, 7);
  Add(5, pb::MEMORY_VMM, pb::MEMORY_UNMAP, 0x1000, 100);
  Add(6, pb::MEMORY_VMM, pb::MEMORY_RETAIN, 0, 0, 7);
  Add(7, pb::MEMORY_VMM, pb::MEMORY_FREE, 0, 0, 7);
  Add(8, pb::MEMORY_VMM, pb::MEMORY_FREE, 0, 0, 7);
  EXPECT_THAT(Replay(), ElementsAre(Pair(1, 100), Pair(4, 200), Pair(5, -100), Pair(8, -200)));
}

TEST_F(Ledger, CarriesOnFromOnePartToTheNext) {
  Add(1, pb::MEMORY_DEVICE, pb::MEMORY_ALLOCATE, 0x100, 32);
  Replay();
  Add(2, pb::MEMORY_DEVICE, pb::MEMORY_FREE, 0x100);
  EXPECT_THAT(Replay(), ElementsAre(Pair(2, -32)));
  EXPECT_EQ(history_.accounts.at(0).bytes, 32);
}

}  // namespace
}  // namespace gpuscope::testing
