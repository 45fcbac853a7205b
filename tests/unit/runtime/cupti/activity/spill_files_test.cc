#include "runtime/cupti/activity/spill_files.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <deque>
#include <optional>
#include <set>

namespace gpuscope::runtime {
namespace {

constexpr size_t kSpillBufferBytes = 64 << 10;

bool IsFilledWith(const uint8_t* buffer, uint8_t value) {
  return std::all_of(buffer, buffer + kSpillBufferBytes,
                     [&](uint8_t byte) { return byte == value; });
}

// The folder does not exist, so the files go in a temporary one.
TEST(SpillFiles, AreBoundedKeepTheirContentsAndMakeRoomAsBuffersAreReleased) {
  SpillFiles files(kSpillBufferBytes, kSpillBufferBytes * 150, "/no/such/folder",
                   kSpillBufferBytes * 64);
  ASSERT_EQ(files.capacity(), 128U);
  EXPECT_EQ(files.Acquire(), nullptr);
  for (uint8_t round = 1; round <= 3; ++round) {
    std::deque<uint8_t*> buffers;
    std::set<size_t> indexes;
    for (size_t i = 0; i < files.capacity(); ++i) {
      ASSERT_EQ(files.Maintain(), absl::OkStatus());
      EXPECT_EQ(files.NearlyFull(), i >= 96) << i;
      uint8_t* const buffer = buffers.emplace_back(files.Acquire());
      ASSERT_NE(buffer, nullptr);
      ASSERT_TRUE(IsFilledWith(buffer, 0));
      std::memset(buffer, round, kSpillBufferBytes);
      indexes.insert(files.IndexOf(buffer).value());
    }
    ASSERT_EQ(files.Maintain(), absl::OkStatus());
    EXPECT_EQ(files.Acquire(), nullptr);
    EXPECT_EQ(indexes.size(), files.capacity());
    EXPECT_LT(*indexes.rbegin(), files.capacity());
    for (uint8_t* buffer : buffers) {
      EXPECT_TRUE(IsFilledWith(buffer, round));
      files.Release(buffer);
    }
    EXPECT_FALSE(files.in_use());
  }
  const uint8_t elsewhere = 0;
  EXPECT_EQ(files.IndexOf(&elsewhere), std::nullopt);
}

}  // namespace
}  // namespace gpuscope::runtime
