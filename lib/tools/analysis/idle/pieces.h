// Stores a device's idle time compactly, as pieces that each have one cause.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <iterator>

#include "core/model/trace.h"

namespace gpuscope::analysis {

// The first six say what the launching thread was doing until its launch call returned.
// kLaunchLatency and kOtherStream apply after that call has returned.
enum class IdleCause : uint8_t {
  kBlockingCall,
  kAllocation,
  kGraphBuilding,
  kLaunching,
  kHostCode,
  kWaitingForWork,
  kLaunchLatency,
  kOtherStream,
  kUnknown,
};
inline constexpr size_t kIdleCauses = static_cast<size_t>(IdleCause::kUnknown) + 1;

struct IdlePiece : format::Interval {
  uint32_t device = 0;
  uint32_t operation = 0;          // the operation that ended the gap
  uint32_t call = model::kNoRow;   // the launching thread's; for a capture, its first call
  uint32_t scope = model::kNoRow;  // the innermost scope open on that thread
  IdleCause cause = IdleCause::kUnknown;
};

// Pieces in time order. A host-bound trace has several pieces for each operation, which as plain
// structs would take more memory than the trace. Each is therefore delta-encoded against the
// previous piece, in about six bytes.
class IdlePieces {
  // The values that the next piece's deltas are relative to.
  struct Latest {
    IdlePiece piece;
    uint32_t call = 0, scope = 0;  // the latest that were not kNoRow
  };
  using Bytes = std::deque<uint8_t>;

 public:
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = IdlePiece;
    using difference_type = std::ptrdiff_t;
    using pointer = const IdlePiece*;
    using reference = const IdlePiece&;

    const IdlePiece& operator*() const { return latest_.piece; }
    Iterator& operator++();
    bool operator==(const Iterator& other) const { return remaining_ == other.remaining_; }
    bool operator!=(const Iterator& other) const { return remaining_ != other.remaining_; }

   private:
    friend class IdlePieces;

    Bytes::const_iterator next_;
    size_t remaining_ = 0;  // including the current piece
    Latest latest_;
  };

  // All pieces must belong to the same device.
  void Add(const IdlePiece& piece);

  Iterator begin() const;
  Iterator end() const { return {}; }

 private:
  Bytes bytes_;
  size_t count_ = 0;
  Latest latest_;
};

}  // namespace gpuscope::analysis
