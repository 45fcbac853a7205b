#include "cupti/buffers.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "core/life_cycle.h"
#include "core/settings.h"
#include "core/tool.h"
#include "cupti/faults.h"
#include "cupti/release.h"

namespace sim {
namespace {

// So that the delay alone never exhausts a client's small pool.
constexpr size_t kMostBuffersHeldBack = 4;

// Kernels, copies and fills keep their times in the same place.
constexpr size_t kStartOffset = offsetof(CUpti_ActivityKernel10, start);
static_assert(kStartOffset == offsetof(CUpti_ActivityMemcpy6, start));
static_assert(kStartOffset == offsetof(CUpti_ActivityMemcpyPtoP4, start));
static_assert(kStartOffset == offsetof(CUpti_ActivityMemset4, start));

// The end follows the start.
size_t StartOffset(CUpti_ActivityKind kind) {
  return kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE ? offsetof(CUpti_ActivityGraphTrace2, start)
                                                 : kStartOffset;
}

uint64_t ThreadKey() {
  static std::atomic<uint64_t> last_key{0};
  thread_local const uint64_t key = ++last_key;
  return key;
}

}  // namespace

void Buffers::Register(CUpti_BuffersCallbackRequestFunc request,
                       CUpti_BuffersCallbackCompleteFunc complete) {
  const auto lock = LockOrAbort("cuptiActivityRegisterCallbacks");
  request_ = request;
  complete_ = complete;
  if (registered_.exchange(true)) return;
  random_.seed(GetSettings().seed);
  dropped_ = GetSettings().extra_dropped;

  // The worker inherits a full mask, so that it takes none of the program's signals.
  sigset_t all;
  sigset_t earlier;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &earlier);
  std::thread([this] { Work(); }).detach();
  pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
}

void Buffers::Append(const void* record, size_t size_bytes, Span running) {
  const CUpti_ActivityKind kind = static_cast<const CUpti_Activity*>(record)->kind;
  const size_t layout_bytes = RecordSize(kind);
  ++GetTally().produced[kind];

  std::unique_lock lock(mutex_);
  ++offered_records_;
  Buffer* buffer = Room(layout_bytes);
  // A recording can wait for the client to catch up, unless the client never does.
  while (buffer == nullptr && IsReplaying() &&
         NowNs() - refused_since_ns_ < GetSettings().deadlock_ns) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    lock.lock();
    buffer = Room(layout_bytes);
  }
  if (buffer == nullptr) {
    ++dropped_;
    ++GetTally().dropped[kind];
    return;
  }
  std::memcpy(buffer->bytes + buffer->used_bytes, record, std::min(size_bytes, layout_bytes));
  if (IsLeftUnreadable(record)) std::memset(buffer->bytes + buffer->used_bytes, 0, sizeof kind);
  if (running.end_ns != 0) buffer->operations.push_back({buffer->used_bytes, running});
  buffer->finished_at_ns = std::max(buffer->finished_at_ns, running.end_ns);
  buffer->used_bytes += layout_bytes;
  --buffer->records_left;
}

Buffers::Buffer* Buffers::Room(size_t size_bytes) {
  const auto fits = [&](const Buffer& buffer) {
    return buffer.records_left > 0 && buffer.size_bytes - buffer.used_bytes >= size_bytes;
  };
  const uint64_t key = per_thread ? ThreadKey() : 0;
  if (const auto found = open_.find(key); found != open_.end()) {
    if (fits(found->second)) return &found->second;
    Close(std::move(found->second));
    open_.erase(found);
  }
  Buffer fresh;
  stalled_ = !Request(fresh);
  if (stalled_) return nullptr;
  fresh.queue = key;
  for (const Buffer& earlier : full_) {
    if (earlier.queue != key || !GetSettings().holds_later_buffers) continue;
    fresh.finished_at_ns = std::max(fresh.finished_at_ns, earlier.finished_at_ns);
  }
  Buffer& buffer = open_[key] = std::move(fresh);
  return fits(buffer) ? &buffer : nullptr;
}

void Buffers::Close(Buffer buffer) {
  const uint64_t now_ns = buffer.filled_at_ns = NowNs();
  // A client's memory is measured with the simulator's, which must not grow with finished work.
  std::vector<Operation>& operations = buffer.operations;
  const auto finished = [&](const Operation& one) { return one.running.end_ns <= now_ns; };
  operations.erase(std::remove_if(operations.begin(), operations.end(), finished),
                   operations.end());
  operations.shrink_to_fit();
  full_.push_back(std::move(buffer));
  wake_worker_.notify_one();
}

bool Buffers::Request(Buffer& buffer) {
  ++GetTally().buffers_requested;
  {
    const CallbackScope scope(Callback::kBuffer);
    callback_since_ns_ = NowNs();
    request_(&buffer.bytes, &buffer.size_bytes, &buffer.records_left);
    callback_since_ns_ = 0;
  }
  if (buffer.bytes == nullptr || buffer.size_bytes == 0) {
    if (Version() < kCupti12_9) Abort("refusing a buffer request can crash CUPTI before 12.9");
    ++GetTally().buffers_refused;
    if (refused_since_ns_ == 0) refused_since_ns_ = NowNs();
    return false;
  }
  refused_since_ns_ = 0;
  if (reinterpret_cast<uintptr_t>(buffer.bytes) % ACTIVITY_RECORD_ALIGNMENT != 0) {
    Abort("an activity buffer must be aligned to 8 bytes");
  }
  if (!client_zeroes) {
    std::memset(buffer.bytes, 0, buffer.size_bytes);
  } else if (buffer.bytes[0] != 0 ||
             std::memcmp(buffer.bytes, buffer.bytes + 1, buffer.size_bytes - 1) != 0) {
    Abort("ZEROED_OUT_ACTIVITY_BUFFER is set, but a buffer was not zeroed");
  }
  if (buffer.records_left == 0) buffer.records_left = SIZE_MAX;
  return true;
}

void Buffers::Deliver(std::vector<Buffer>& batch) {
  const BufferOrder order = GetSettings().buffer_order;
  if (order == BufferOrder::kShuffled) std::shuffle(batch.begin(), batch.end(), random_);
  if (order == BufferOrder::kReversed) std::reverse(batch.begin(), batch.end());
  const CallbackScope scope(Callback::kBuffer);
  for (Buffer& buffer : batch) {
    if (GetSettings().shuffle_records) ShuffleRecords(buffer);
    ++GetTally().buffers_completed;
    callback_since_ns_ = NowNs();
    complete_(nullptr, 0, buffer.bytes, buffer.size_bytes, buffer.used_bytes);
    callback_since_ns_ = 0;
  }
  batch.clear();
}

void Buffers::ShuffleRecords(Buffer& buffer) {
  const std::string copy(buffer.bytes, buffer.bytes + buffer.used_bytes);
  std::vector<std::string_view> records;
  for (std::string_view rest = copy; !rest.empty(); rest.remove_prefix(records.back().size())) {
    CUpti_ActivityKind kind = CUPTI_ACTIVITY_KIND_INVALID;
    std::memcpy(&kind, rest.data(), sizeof kind);
    if (RecordSize(kind) == 0) return;
    records.push_back(rest.substr(0, RecordSize(kind)));
  }
  std::shuffle(records.begin(), records.end(), random_);
  uint8_t* out = buffer.bytes;
  for (const std::string_view record : records) out = std::copy(record.begin(), record.end(), out);
}

bool Buffers::IsHolding() const { return offered_records_ < GetSettings().hold_records; }

bool Buffers::FullBuffersAreDue(uint64_t now_ns) const {
  if (IsHolding() || stalled_) return false;
  const uint64_t delay_ns = period_ns != 0 ? period_ns.load() : GetSettings().buffer_delay_ns;
  size_t finished = 0;
  for (const Buffer& buffer : full_) {
    if (buffer.finished_at_ns > now_ns) continue;
    if (++finished == kMostBuffersHeldBack) return true;
    if (std::max(buffer.finished_at_ns, buffer.filled_at_ns) + delay_ns <= now_ns) return true;
  }
  return false;
}

void Buffers::TakeFinishedFullBuffers(uint64_t now_ns, std::vector<Buffer>& batch) {
  std::vector<Buffer> withheld;
  for (Buffer& buffer : full_) {
    (buffer.finished_at_ns <= now_ns ? batch : withheld).push_back(std::move(buffer));
  }
  full_ = std::move(withheld);
}

uint64_t Buffers::AllFinishedAtNs() const {
  uint64_t last_ns = 0;
  for (const Buffer& buffer : full_) last_ns = std::max(last_ns, buffer.finished_at_ns);
  for (const auto& [key, buffer] : open_) last_ns = std::max(last_ns, buffer.finished_at_ns);
  return last_ns;
}

void Buffers::HideUnfinishedTimes(Buffer& buffer, uint64_t now_ns) {
  const bool keeps_start = GetSettings().forced_flush == ForcedFlush::kStartOnly;
  for (const auto& [offset_bytes, running] : buffer.operations) {
    if (running.end_ns <= now_ns) continue;
    uint8_t* const record = buffer.bytes + offset_bytes;
    uint8_t* const start = record + StartOffset(reinterpret_cast<CUpti_Activity*>(record)->kind);
    std::memset(start + sizeof(uint64_t), 0, sizeof(uint64_t));
    if (keeps_start && running.start_ns <= now_ns) continue;
    std::memset(start, 0, sizeof(uint64_t));
  }
}

void Buffers::Flush(bool forced) {
  constexpr char kCaller[] = "cuptiActivityFlushAll";
  auto lock = LockOrAbort(kCaller);
  if (!forced && IsHolding()) return;
  if (Buffer empty; GetSettings().flush_extra == FlushExtra::kEmptyBuffer && Request(empty)) {
    flushed_.push_back(std::move(empty));
  }
  if (forced && GetSettings().forced_flush == ForcedFlush::kBlocks) {
    const uint64_t finished_at_ns = AllFinishedAtNs();
    lock.unlock();
    SleepUntil(finished_at_ns);
    lock = LockOrAbort(kCaller);
  }

  const uint64_t now_ns = NowNs();
  const uint64_t cutoff_ns = forced ? UINT64_MAX : now_ns;
  TakeFinishedFullBuffers(cutoff_ns, flushed_);
  for (auto entry = open_.begin(); entry != open_.end();) {
    if (entry->second.finished_at_ns > cutoff_ns) {
      ++entry;
      continue;
    }
    flushed_.push_back(std::move(entry->second));
    entry = open_.erase(entry);
  }
  if (flushed_.empty()) return;
  for (Buffer& buffer : flushed_) HideUnfinishedTimes(buffer, now_ns);
  if (GetSettings().flush_on_caller) return Deliver(flushed_);

  const uint64_t ticket = ++flushes_asked_;
  wake_worker_.notify_one();
  lock.unlock();
  while (flushes_done_ < ticket) PauseOrAbort(kCaller);
}

bool Buffers::HoldsAny() {
  const auto lock = LockOrAbort("cuptiActivitySetAttribute");
  return !open_.empty() || !full_.empty();
}

size_t Buffers::TakeDropped() {
  // NVIDIA's samples ask from the completion callback, where this thread has the lock already.
  if (CallbackScope::Current() == Callback::kBuffer) return std::exchange(dropped_, 0);
  const auto lock = LockOrAbort("cuptiActivityGetNumDroppedRecords");
  return std::exchange(dropped_, 0);
}

void Buffers::Work() {
  pthread_setname_np(pthread_self(), "sim-cupti");
  std::unique_lock lock(mutex_);
  for (;;) {
    const uint64_t now_ns = NowNs();
    const bool running = GetPhase() == Phase::kRunning;
    if (running && FullBuffersAreDue(now_ns)) TakeFinishedFullBuffers(now_ns, flushed_);
    Deliver(flushed_);
    flushes_done_ = flushes_asked_;
    if (full_.empty()) {
      wake_worker_.wait(lock);
    } else {
      wake_worker_.wait_for(lock, std::chrono::milliseconds(1));
    }
  }
}

std::unique_lock<std::mutex> Buffers::LockOrAbort(const char* caller) {
  if (CallbackScope::Current() == Callback::kBuffer) {
    Abort(std::string(caller) + " was called from a buffer callback, where CUPTI holds its lock");
  }
  std::unique_lock lock(mutex_, std::defer_lock);
  while (!lock.try_lock()) PauseOrAbort(caller);
  return lock;
}

void Buffers::PauseOrAbort(const char* caller) const {
  const uint64_t since_ns = callback_since_ns_;
  if (since_ns != 0 && NowNs() - since_ns > GetSettings().deadlock_ns) {
    Abort(std::string(caller) +
          " is waiting for a buffer callback that does not return; never call CUPTI while holding "
          "a lock that a callback takes");
  }
  std::this_thread::sleep_for(std::chrono::microseconds(50));
}

}  // namespace sim
