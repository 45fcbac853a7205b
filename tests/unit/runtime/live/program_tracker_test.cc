#include "runtime/live/program_tracker.h"

#include <gmock/gmock.h>

#include <string>

#include "absl/base/casts.h"

namespace gpuscope::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;
using ::testing::SizeIs;

class LiveProgram : public ::testing::Test {
 protected:
  void Count(const std::string& name, int64_t time_ns, double value) {
    batch_.counters.push_back(
        {time_ns, absl::bit_cast<uint64_t>(value), batch_.strings.Intern(name)});
  }
  // 0 bytes stands for a free.
  void Track(const std::string& allocator, int64_t time_ns, uint64_t address, uint64_t bytes) {
    format::MemoryEvent& event = batch_.memory.emplace_back();
    event.time_ns = time_ns;
    event.address = address;
    event.bytes = bytes;
    event.allocator = batch_.strings.Intern(allocator);
    event.kind = pb::MEMORY_TRACKED;
    event.action = static_cast<uint8_t>(bytes == 0 ? pb::MEMORY_FREE : pb::MEMORY_ALLOCATE);
  }
  runtime::ProgramFigures Read(int64_t until_ns = format::kMaxTimeNs) {
    return tracker_.Add(std::exchange(batch_, {}), until_ns);
  }

  format::Records batch_;
  runtime::ProgramTracker tracker_{1 << 20};
};

TEST_F(LiveProgram, TheLatestValueWinsInWhateverOrderThreadsAreRead) {
  Count("depth", 30, 3);
  Count("depth", 10, 1);
  Read();
  Count("depth", 20, 2);
  EXPECT_THAT(Read().counters, ElementsAre(Pair("depth", 3)));
}

TEST_F(LiveProgram, PastTheLimitOnNamesTheKnownOnesGoOn) {
  for (int i = 0; i < 300; ++i) Count(std::to_string(i), 1, 0);
  Read();
  Count("0", 2, 7);
  const runtime::ProgramFigures figures = Read();
  EXPECT_THAT(figures.counters, SizeIs(256));
  EXPECT_EQ(figures.counters.at("0"), 7);
  EXPECT_EQ(figures.overflow_updates, 44U);
}

TEST_F(LiveProgram, BlocksAreMatchedByAllocatorAddressAndTime) {
  Track("a", 20, 1, 0);
  Read(5);
  Track("a", 10, 1, 100);
  Track("b", 11, 1, 7);
  Track("a", 12, 2, 30);
  Track("a", 13, 2, 40);
  Track("a", 14, 3, 0);
  const runtime::ProgramFigures figures = Read();
  EXPECT_THAT(figures.tracked_bytes, ElementsAre(Pair("a", 40), Pair("b", 7)));
  EXPECT_FALSE(figures.tracked_incomplete);
}

TEST_F(LiveProgram, TooManyBlocksAreSaidToBeIncomplete) {
  for (uint64_t address = 0; address < 24'576; ++address) Track("a", 1, address, 1);
  EXPECT_FALSE(Read().tracked_incomplete);
  Track("a", 2, 24'576, 1);
  const runtime::ProgramFigures figures = Read();
  EXPECT_TRUE(figures.tracked_incomplete);
  EXPECT_EQ(figures.tracked_bytes.at("a"), 24'576U);
}

TEST_F(LiveProgram, TooManyAllocatorsAreSaidToBeIncomplete) {
  for (int i = 0; i < 65; ++i) Track(std::to_string(i), 1, 1, 1);
  const runtime::ProgramFigures figures = Read();
  EXPECT_TRUE(figures.tracked_incomplete);
  EXPECT_THAT(figures.tracked_bytes, SizeIs(64));
}

TEST_F(LiveProgram, ALostRecordMayHaveBeenAFree) {
  batch_.losses.push_back({{}, 1, batch_.strings.Intern("host_buffer_full")});
  Read();
  EXPECT_TRUE(Read().tracked_incomplete);
}

}  // namespace
}  // namespace gpuscope::testing
