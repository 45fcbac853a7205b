#include "tools/analysis/idle/pieces.h"

#include <utility>

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

// A piece is encoded as one byte with its cause and these flags, then its duration, then one delta
// for each flag that is set.
constexpr unsigned kCauseBits = 0x0F;
constexpr unsigned kStartsLater = 0x10, kNewOperation = 0x20, kHasCall = 0x40, kHasScope = 0x80;

// Seven bits in each byte, lowest first.
void PutVarint(uint64_t number, std::deque<uint8_t>& bytes) {
  for (; number >= 0x80; number >>= 7) bytes.push_back(static_cast<uint8_t>(number | 0x80));
  bytes.push_back(static_cast<uint8_t>(number));
}

uint64_t TakeVarint(std::deque<uint8_t>::const_iterator& next) {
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
void PutRowDelta(uint32_t row, uint32_t& latest, std::deque<uint8_t>& bytes) {
  const uint32_t delta = row - std::exchange(latest, row);
  PutVarint((delta << 1) ^ (0 - (delta >> 31)), bytes);
}

uint32_t TakeRowDelta(uint32_t& latest, std::deque<uint8_t>::const_iterator& next) {
  const auto zigzag = static_cast<uint32_t>(TakeVarint(next));
  return latest += (zigzag >> 1) ^ (0 - (zigzag & 1));
}

}  // namespace

void IdlePieces::Add(const IdlePiece& piece) {
  const int64_t pause_ns = piece.start_ns - latest_.piece.end_ns();
  const unsigned head = static_cast<unsigned>(piece.cause) | (pause_ns != 0 ? kStartsLater : 0) |
                        (piece.operation != latest_.piece.operation ? kNewOperation : 0) |
                        (piece.call != kNoRow ? kHasCall : 0) |
                        (piece.scope != kNoRow ? kHasScope : 0);
  bytes_.push_back(static_cast<uint8_t>(head));
  PutVarint(piece.duration_ns, bytes_);
  if ((head & kStartsLater) != 0) PutVarint(pause_ns, bytes_);
  if ((head & kNewOperation) != 0) PutRowDelta(piece.operation, latest_.piece.operation, bytes_);
  if ((head & kHasCall) != 0) PutRowDelta(piece.call, latest_.call, bytes_);
  if ((head & kHasScope) != 0) PutRowDelta(piece.scope, latest_.scope, bytes_);
  latest_.piece = piece;
  ++count_;
}

IdlePieces::Iterator IdlePieces::begin() const {
  Iterator first;
  first.next_ = bytes_.begin();
  first.remaining_ = count_ + 1;
  first.latest_.piece.device = latest_.piece.device;
  return ++first;
}

IdlePieces::Iterator& IdlePieces::Iterator::operator++() {
  if (--remaining_ == 0) return *this;
  IdlePiece& piece = latest_.piece;
  const unsigned head = *next_;
  ++next_;
  piece.cause = static_cast<IdleCause>(head & kCauseBits);
  piece.start_ns = piece.end_ns();
  piece.duration_ns = static_cast<int64_t>(TakeVarint(next_));
  if ((head & kStartsLater) != 0) piece.start_ns += static_cast<int64_t>(TakeVarint(next_));
  if ((head & kNewOperation) != 0) TakeRowDelta(piece.operation, next_);
  piece.call = (head & kHasCall) != 0 ? TakeRowDelta(latest_.call, next_) : kNoRow;
  piece.scope = (head & kHasScope) != 0 ? TakeRowDelta(latest_.scope, next_) : kNoRow;
  return *this;
}

}  // namespace gpuscope::analysis
