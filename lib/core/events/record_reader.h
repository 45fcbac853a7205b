// Parses the records in a block, for the flusher and for the reader of a crash file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/events/block.h"
#include "core/events/event.h"

namespace gpuscope::events {

// Each thread's records arrive in the order written. Views last only for the call.
class RecordVisitor {
 public:
  virtual ~RecordVisitor() = default;

  // The calls that follow are about this thread. The blocks that were taken before this one have
  // been read, as far as they were written when the pass began.
  virtual void OnBlock(uint32_t thread, uint64_t taken_ticks) = 0;
  virtual void OnBegin(uint32_t name_id, uint64_t ticks) = 0;
  // These two return false to pause the reading.
  virtual bool OnEnd(Tag tag, uint64_t token, uint64_t ticks) = 0;
  virtual bool OnEvent(const EventView& event) = 0;
  virtual void OnThreadExit(absl::string_view name) = 0;
};

absl::string_view ThreadNameIn(const Block& block);

class RecordReader {
 public:
  // `pool` is all the slots, in order.
  explicit RecordReader(absl::Span<const Extent> pool) : pool_(pool) {}

  // Reads the block's words from `from` to `until`, and returns where it stopped: earlier if the
  // visitor paused. `extent_was_read` gets the slot of each extent, which is not needed again.
  size_t Read(const Block& block, size_t from, size_t until, RecordVisitor& visitor,
              absl::FunctionRef<void(uint32_t)> extent_was_read);

 private:
  absl::string_view Gather(uint64_t slot, size_t bytes,
                           absl::FunctionRef<void(uint32_t)> extent_was_read);

  const absl::Span<const Extent> pool_;
  std::string long_event_;
};

}  // namespace gpuscope::events
