#include "tools/analysis/idle/pieces.h"

#include <gtest/gtest.h>

#include <random>
#include <tuple>

namespace gpuscope::testing {
namespace {

auto Fields(const analysis::IdlePiece& piece) {
  return std::tuple(piece.start_ns, piece.duration_ns, piece.device, piece.operation, piece.call,
                    piece.scope, piece.cause);
}

TEST(IdlePieces, GiveBackWhatWasAdded) {
  std::mt19937_64 random(1);
  const auto ns = [&] { return static_cast<int64_t>(random() >> (14 + random() % 50)); };
  const auto row = [&] {
    return random() % 4 == 0 ? model::kNoRow : static_cast<uint32_t>(random() >> random() % 64);
  };
  analysis::IdlePieces pieces;
  EXPECT_TRUE(pieces.begin() == pieces.end());
  std::vector<decltype(Fields({}))> added, found;
  for (int64_t now_ns = 0; added.size() < 2000;) {
    const analysis::IdlePiece piece{
        {now_ns + ns(), ns()}, 3, row(), row(), row(), analysis::IdleCause(random() % 9)};
    now_ns = piece.end_ns();
    pieces.Add(piece);
    added.push_back(Fields(piece));
  }
  for (const analysis::IdlePiece& piece : pieces) found.push_back(Fields(piece));
  EXPECT_EQ(found, added);
}

}  // namespace
}  // namespace gpuscope::testing
