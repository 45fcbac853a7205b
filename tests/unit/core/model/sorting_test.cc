#include "core/model/sorting.h"

#include <gtest/gtest.h>

#include <random>

#include "core/model/search.h"

namespace gpuscope::testing {
namespace {

struct Row {
  bool operator==(const Row& other) const { return number == other.number; }

  uint32_t thread, time, number;
};

TEST(Sorting, AgreesWithAStableSortHoweverDisorderedTheRowsAre) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const uint32_t disorder = 1U << seed % 12;
    std::vector<Row> rows(size_t{seed} * 3);
    for (uint32_t i = 0; i < rows.size(); ++i) {
      rows[i] = {static_cast<uint32_t>(random() % (1 + seed % 5)),
                 static_cast<uint32_t>(i / 2 + random() % disorder), i};
    }
    const auto by_time = [](const Row& a, const Row& b) { return a.time < b.time; };
    std::vector<Row> sorted = rows, expected = rows;
    model::SortRows(sorted, by_time);
    absl::c_stable_sort(expected, by_time);
    ASSERT_EQ(sorted, expected) << seed;
    model::SortRowsByThread(rows, by_time);
    absl::c_stable_sort(expected, [](const Row& a, const Row& b) { return a.thread < b.thread; });
    ASSERT_EQ(rows, expected) << seed;
  }
}

TEST(Search, AnyHintGivesThePartitionPoint) {
  for (size_t size = 0; size < 20; ++size) {
    std::vector<size_t> rows(size);
    absl::c_iota(rows, 0);
    for (size_t point = 0; point <= size; ++point) {
      for (size_t hint = 0; hint <= size + 1; ++hint) {
        ASSERT_EQ(model::PartitionPointFrom(rows, hint, [&](size_t row) { return row < point; }),
                  point);
      }
    }
  }
}

}  // namespace
}  // namespace gpuscope::testing
