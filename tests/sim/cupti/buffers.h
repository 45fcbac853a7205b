// The buffer protocol: asks the client for buffers, fills them, and hands them back.
#pragma once

#include <cupti_activity.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <random>
#include <vector>

#include "core/clock.h"

namespace sim {

// Both buffer callbacks run under this object's lock, as they can in CUPTI.
class Buffers {
 public:
  // Starts the worker thread, which never ends.
  void Register(CUpti_BuffersCallbackRequestFunc request,
                CUpti_BuffersCallbackCompleteFunc complete);
  bool IsRegistered() const { return registered_; }

  // Stores the record in the layout of the imitated release, or counts it as dropped.
  void Append(const void* record, size_t size_bytes, Span running);

  // Returns the buffers that no unfinished record holds back or, if `forced`, every buffer.
  void Flush(bool forced);

  bool HoldsAny();

  // Resets the count.
  size_t TakeDropped();

  std::atomic<bool> per_thread{false};
  std::atomic<bool> client_zeroes{false};
  std::atomic<uint64_t> period_ns{0};  // If not 0, replaces the configured delay.

 private:
  struct Operation {
    size_t offset_bytes;
    Span running;
  };
  struct Buffer {
    uint64_t queue = 0;  // Its key in open_.
    uint8_t* bytes = nullptr;
    size_t size_bytes = 0;
    size_t used_bytes = 0;
    size_t records_left = 0;
    uint64_t finished_at_ns = 0;  // With the buffers that hold it back.
    uint64_t filled_at_ns = 0;
    std::vector<Operation> operations;
  };

  // These need the lock.
  Buffer* Room(size_t size_bytes);
  bool Request(Buffer& buffer);
  void Deliver(std::vector<Buffer>& batch);
  bool FullBuffersAreDue(uint64_t now_ns) const;
  void Close(Buffer buffer);
  void TakeFinishedFullBuffers(uint64_t now_ns, std::vector<Buffer>& batch);
  uint64_t AllFinishedAtNs() const;
  void ShuffleRecords(Buffer& buffer);
  bool IsHolding() const;

  static void HideUnfinishedTimes(Buffer& buffer, uint64_t now_ns);
  void Work();
  std::unique_lock<std::mutex> LockOrAbort(const char* caller);
  void PauseOrAbort(const char* caller) const;

  std::atomic<bool> registered_{false};
  std::atomic<uint64_t> callback_since_ns_{0};  // 0 unless a callback is running.
  std::atomic<uint64_t> flushes_done_{0};

  std::mutex mutex_;  // Guards everything below.
  std::condition_variable wake_worker_;
  CUpti_BuffersCallbackRequestFunc request_ = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete_ = nullptr;
  std::map<uint64_t, Buffer> open_;  // By thread, or under 0 when threads share one.
  std::vector<Buffer> full_;
  std::vector<Buffer> flushed_;  // Waiting for the worker to deliver them.
  uint64_t flushes_asked_ = 0;
  size_t dropped_ = 0;
  uint64_t offered_records_ = 0;
  uint64_t refused_since_ns_ = 0;
  bool stalled_ =
      false;  // The worker was refused a buffer, and sleeps until it gets one or a flush.
  std::mt19937_64 random_;
};

}  // namespace sim
