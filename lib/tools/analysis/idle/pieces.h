// A device's idle time, in stretches that have one cause each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <iterator>

#include "core/model/trace.h"

namespace gpuscope::analysis {

// The first six are what the launching thread was in; the next two follow the launch.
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

struct IdlePiece : format::Interval {
  uint32_t device = 0;
  uint32_t operation = 0;          // the one that ended the gap
  uint32_t call = model::kNoRow;   // that the thread was in; for a whole capture, its first
  uint32_t scope = model::kNoRow;  // the innermost one open on that thread
  IdleCause cause = IdleCause::kUnknown;
};

// In time order. A host-bound trace has several for each operation, which as plain rows would
// outweigh the trace, so each is kept as its difference from the one before: about six bytes.
class IdlePieces {
  // What the next piece is compared with.
  struct Latest {
    IdlePiece piece;
    uint32_t call = 0, scope = 0;  // the last that there were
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
    bool operator==(const Iterator& other) const { return left_ == other.left_; }
    bool operator!=(const Iterator& other) const { return left_ != other.left_; }

   private:
    friend class IdlePieces;

    Bytes::const_iterator next_;
    size_t left_ = 0;  // this one included
    Latest latest_;
  };

  // All are of one device.
  void Add(const IdlePiece& piece);

  Iterator begin() const;
  Iterator end() const { return {}; }

 private:
  Bytes bytes_;
  size_t count_ = 0;
  Latest latest_;
};

}  // namespace gpuscope::analysis
