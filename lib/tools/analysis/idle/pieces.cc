#include "tools/analysis/idle/pieces.h"

#include <utility>

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

// A piece is encoded as one byte with its cause and these flags, then its duration, then one delta
// for each flag that is set.
constexpr unsigned kCauseBits = 0x0F;
constexpr unsigned kMovesOn = 0x10, kNewOperation = 0x20, kHasCall = 0x40, kHasScope = 0x80;

// Seven bits in each byte, lowest first.
void Put(uint64_t number, std::deque<uint8_t>& bytes) {
  for (; number >= 0x80; number >>= 7) bytes.push_back(static_cast<uint8_t>(number | 0x80));
  bytes.push_back(static_cast<uint8_t>(number));
}

uint64_t Take(std::deque<uint8_t>::const_iterator& next) {
  uint64_t number = 0;
  for (int shift = 0;; shift += 7) {
    const uint64_t byte = *next;
    ++next;
    number |= (byte & 0x7F) << shift;
    if (byte < 0x80) return number;
  }
}

// Writes the difference from `latest` in zigzag form. It can be negative, as when a scope ends and
// its parent becomes the innermost.
void PutRow(uint32_t row, uint32_t& latest, std::deque<uint8_t>& bytes) {
  const uint32_t change = row - std::exchange(latest, row);
  Put((change << 1) ^ (0 - (change >> 31)), bytes);
}

uint32_t TakeRow(uint32_t& latest, std::deque<uint8_t>::const_iterator& next) {
  const auto folded = static_cast<uint32_t>(Take(next));
  return latest += (folded >> 1) ^ (0 - (folded & 1));
}

}  // namespace

void IdlePieces::Add(const IdlePiece& piece) {
  const int64_t pause_ns = piece.start_ns - latest_.piece.end_ns();
  const unsigned head = static_cast<unsigned>(piece.cause) | (pause_ns != 0 ? kMovesOn : 0) |
                        (piece.operation != latest_.piece.operation ? kNewOperation : 0) |
                        (piece.call != kNoRow ? kHasCall : 0) |
                        (piece.scope != kNoRow ? kHasScope : 0);
  bytes_.push_back(static_cast<uint8_t>(head));
  Put(piece.duration_ns, bytes_);
  if ((head & kMovesOn) != 0) Put(pause_ns, bytes_);
  if ((head & kNewOperation) != 0) PutRow(piece.operation, latest_.piece.operation, bytes_);
  if ((head & kHasCall) != 0) PutRow(piece.call, latest_.call, bytes_);
  if ((head & kHasScope) != 0) PutRow(piece.scope, latest_.scope, bytes_);
  latest_.piece = piece;
  ++count_;
}

IdlePieces::Iterator IdlePieces::begin() const {
  Iterator first;
  first.next_ = bytes_.begin();
  first.left_ = count_ + 1;
  first.latest_.piece.device = latest_.piece.device;
  return ++first;
}

IdlePieces::Iterator& IdlePieces::Iterator::operator++() {
  if (--left_ == 0) return *this;
  IdlePiece& piece = latest_.piece;
  const unsigned head = *next_;
  ++next_;
  piece.cause = static_cast<IdleCause>(head & kCauseBits);
  piece.start_ns = piece.end_ns();
  piece.duration_ns = static_cast<int64_t>(Take(next_));
  if ((head & kMovesOn) != 0) piece.start_ns += static_cast<int64_t>(Take(next_));
  if ((head & kNewOperation) != 0) TakeRow(piece.operation, next_);
  piece.call = (head & kHasCall) != 0 ? TakeRow(latest_.call, next_) : kNoRow;
  piece.scope = (head & kHasScope) != 0 ? TakeRow(latest_.scope, next_) : kNoRow;
  return *this;
}

}  // namespace gpuscope::analysis
