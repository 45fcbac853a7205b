// Tests two parts of the Chrome trace writer: the placing of slices in lanes, and the JSON stream.
#include <gmock/gmock.h>

#include "core/chrome/json_stream.h"
#include "core/chrome/lanes.h"

namespace gpuscope::testing {
namespace {

using ::testing::ElementsAre;

std::vector<size_t> LanesOf(chrome::Lanes::Nesting nesting,
                            std::initializer_list<std::pair<int, int>> slices) {
  chrome::Lanes lanes(nesting);
  std::vector<size_t> placed;
  for (const auto& [start_ns, end_ns] : slices)
    placed.push_back(lanes.Place({start_ns, end_ns - start_ns}));
  return placed;
}

TEST(Lanes, OnlyPartialOverlapsLeaveANestedLane) {
  EXPECT_THAT(LanesOf(chrome::Lanes::kNested, {{0, 10}, {0, 4}, {4, 10}, {8, 12}, {10, 10}}),
              ElementsAre(0, 0, 0, 1, 0));
}

TEST(Lanes, AFlatLaneTakesNoOverlapAtAll) {
  EXPECT_THAT(LanesOf(chrome::Lanes::kFlat, {{0, 10}, {2, 4}, {3, 5}, {4, 6}, {10, 11}}),
              ElementsAre(0, 1, 2, 1, 0));
}

TEST(JsonStream, TimesKeepEveryNanosecond) {
  EXPECT_EQ(chrome::Json(chrome::Micros{5}, " ", chrome::Micros{4'000'000'000'001'020}),
            "0.005 4000000000001.020");
}

}  // namespace
}  // namespace gpuscope::testing
