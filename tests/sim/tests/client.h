// A small CUPTI client, for the simulator's own tests.
#pragma once

#include <cupti.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace sim {

inline constexpr CUpti_ActivityKind kAllKinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                                   CUPTI_ACTIVITY_KIND_MEMCPY,
                                                   CUPTI_ACTIVITY_KIND_MEMCPY2,
                                                   CUPTI_ACTIVITY_KIND_MEMSET,
                                                   CUPTI_ACTIVITY_KIND_RUNTIME,
                                                   CUPTI_ACTIVITY_KIND_DRIVER,
                                                   CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
                                                   CUPTI_ACTIVITY_KIND_CUDA_EVENT,
                                                   CUPTI_ACTIVITY_KIND_MEMORY2,
                                                   CUPTI_ACTIVITY_KIND_MEMORY_POOL,
                                                   CUPTI_ACTIVITY_KIND_DEVICE,
                                                   CUPTI_ACTIVITY_KIND_CONTEXT,
                                                   CUPTI_ACTIVITY_KIND_STREAM,
                                                   CUPTI_ACTIVITY_KIND_OVERHEAD};

class Client {
 public:
  struct Buffer {
    std::vector<uint8_t> bytes;
    std::thread::id returned_on;
  };

  // The process's one client. It lasts for good.
  static Client& Get();

  // Subscribes, registers the buffer callbacks and enables `kinds`.
  void Attach(const std::vector<CUpti_ActivityKind>& kinds = {std::begin(kAllKinds),
                                                              std::end(kAllKinds)});

  // Copies of the buffers returned so far, in that order.
  std::vector<Buffer> Returned();

  // Flushes, and gives the records of that kind that have been returned so far.
  template <typename Record>
  std::vector<Record> Records(CUpti_ActivityKind kind, uint32_t flush_flags = 0) {
    cuptiActivityFlushAll(flush_flags);
    std::vector<Record> records;
    for (Buffer& buffer : Returned()) {
      CUpti_Activity* record = nullptr;
      while (cuptiActivityGetNextRecord(buffer.bytes.data(), buffer.bytes.size(), &record) ==
             CUPTI_SUCCESS) {
        if (record->kind != kind) continue;
        // An older release's record is shorter, and may be the buffer's last.
        const auto left_bytes = static_cast<size_t>(buffer.bytes.data() + buffer.bytes.size() -
                                                    reinterpret_cast<uint8_t*>(record));
        std::memcpy(&records.emplace_back(), record, std::min(sizeof(Record), left_bytes));
      }
    }
    return records;
  }

  std::vector<CUpti_ActivityKernel10> Kernels(uint32_t flush_flags = 0) {
    return Records<CUpti_ActivityKernel10>(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, flush_flags);
  }

  // Set these before Attach.
  size_t buffer_bytes = size_t{64} << 10;
  std::function<void(CUpti_CallbackDomain, CUpti_CallbackId, const void*)> on_callback;
  std::function<void()> on_return;

  std::atomic<int> requests_to_refuse{0};
  CUpti_SubscriberHandle subscriber = nullptr;

 private:
  static void Request(uint8_t** buffer, size_t* size_bytes, size_t* max_records);
  static void Complete(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size_bytes,
                       size_t valid_bytes);

  std::mutex mutex_;
  std::deque<std::vector<uint8_t>> lent_;
  std::vector<Buffer> returned_;
};

}  // namespace sim
