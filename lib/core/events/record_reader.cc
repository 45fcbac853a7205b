#include "core/events/record_reader.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace gpuscope::events {

absl::string_view ThreadNameIn(const Block& block) {
  return {block.thread_name, strnlen(block.thread_name, kThreadNameBytes)};
}

size_t RecordReader::Read(const Block& block, size_t from, size_t until, RecordVisitor& visitor,
                          absl::FunctionRef<void(uint32_t)> extent_was_read) {
  for (bool goes_on = true; from + 2 <= until;) {
    if (!goes_on) return from;
    const uint64_t* const word = block.words + from;
    if (word[1] == 0) break;
    const auto tag = static_cast<Tag>(word[0]);
    const uint64_t operand = word[0] >> 8;
    switch (tag) {
      case kBegin:
        visitor.OnBegin(static_cast<uint32_t>(operand), word[1]);
        from += 2;
        break;
      case kEnd:
      case kPop:
      case kRangeEnd:
        goes_on = visitor.OnEnd(tag, operand, word[1]);
        from += 2;
        break;
      case kEvent:
        from += 1 + (operand + 7) / 8;
        if (from > until) return until;
        goes_on = visitor.OnEvent(EventView({reinterpret_cast<const char*>(word + 1), operand}));
        break;
      case kLongEvent:
        goes_on = visitor.OnEvent(EventView(Gather(word[1], operand, extent_was_read)));
        from += 2;
        break;
      default:
        return until;
    }
  }
  return until;
}

absl::string_view RecordReader::Gather(uint64_t slot, size_t bytes,
                                       absl::FunctionRef<void(uint32_t)> extent_was_read) {
  // Headers take the rest. The limit matters only in a damaged file.
  bytes = std::min(bytes, kMaxEventTextBytes + kBlockBytes);
  long_event_.clear();
  long_event_.reserve(bytes);
  while (slot - 1 < pool_.size() && long_event_.size() < bytes) {
    const Extent& extent = pool_[slot - 1];
    long_event_.append(extent.bytes, std::min(sizeof extent.bytes, bytes - long_event_.size()));
    extent_was_read(static_cast<uint32_t>(std::exchange(slot, extent.next_slot)));
  }
  return long_event_;
}

}  // namespace gpuscope::events
