// Reads the records in every host thread's blocks, on the flusher thread.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "runtime/buffer/block.h"
#include "runtime/buffer/event.h"
#include "runtime/buffer/slot_pool.h"

namespace gpuscope::runtime {

// Each thread's records arrive in the order written. Views last only for the call.
class RecordVisitor {
 public:
  virtual ~RecordVisitor() = default;

  // The calls that follow are about this thread.
  virtual void OnThread(uint32_t thread) = 0;
  virtual void OnBegin(uint32_t name_id, uint64_t ticks) = 0;
  virtual void OnEnd(Tag tag, uint64_t token, uint64_t ticks) = 0;
  virtual void OnEvent(const EventView& event) = 0;
  virtual void OnThreadExit(absl::string_view name) = 0;
};

class BlockReader {
 public:
  explicit BlockReader(SlotPool& slots) : slots_(slots) {}

  // Notes how far each thread has written. ReadNext stops there, so a busy thread cannot keep the
  // reader going, and every record that it reads was written before this call returned.
  void MarkEnds();

  // Reads the next block of the snapshot. Returns false when none was left.
  bool ReadNext(RecordVisitor& visitor);

 private:
  struct Position {
    Block* block;                    // null once freed
    const uint64_t* read = nullptr;  // null before the first read
    const uint64_t* written = nullptr;
    bool sealed = false;
  };

  void ReadRecords(const uint64_t* word, const uint64_t* end, RecordVisitor& visitor);
  absl::string_view GatherAndFree(Extent* extent, size_t bytes);

  SlotPool& slots_;
  std::vector<Position> blocks_;  // in the order published, so each thread's are in order
  size_t next_ = 0;
  std::vector<void*> published_;
  std::string long_event_;
};

}  // namespace gpuscope::runtime
