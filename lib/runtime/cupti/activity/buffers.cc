#include "runtime/cupti/activity/buffers.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "core/base/clock.h"
#include "core/base/notice.h"
#include "runtime/os/file_thread.h"

namespace gpuscope::runtime {

ActivityBuffers::ActivityBuffers(const BufferLimits& limits)
    : buffer_bytes_(limits.buffer_bytes),
      slots_(buffer_bytes_, limits.memory_bytes / buffer_bytes_),
      spill_(buffer_bytes_, limits.spill_bytes, limits.spill_folder),
      loans_(slots_.slot_count() + spill_.capacity()),
      loans_used_(slots_.slot_count()) {}

ActivityBuffers::Loan* ActivityBuffers::LoanOf(const uint8_t* data) {
  if (slots_.Owns(data)) return &loans_[slots_.IndexOf(data)];
  const std::optional<size_t> index = spill_.IndexOf(data);
  return index ? &loans_[slots_.slot_count() + *index] : nullptr;
}

uint8_t* ActivityBuffers::Lend(bool must_supply) {
  ++requests_;
  const bool held_back = IsHalfOfPool(held_);
  if (held_back) may_spill_ = true;
  auto* data = static_cast<uint8_t*>(slots_.Acquire());
  if (data != nullptr) {
    if (held_back) ran_low_ = true;
  } else if (may_spill_ && (data = spill_.Acquire()) != nullptr) {
    loans_used_ = loans_.size();
  } else {
    ran_low_ = true;
    if (held_back) ran_out_ = ever_ran_out_ = true;
    return must_supply ? LendSpare() : nullptr;
  }
  Loan& loan = *LoanOf(data);
  loan.lent_ticks = base::Ticks();
  loan.held = true;
  ++held_;
  ++unread_;
  return data;
}

uint8_t* ActivityBuffers::LendSpare() {
  auto* const spare = static_cast<Spare*>(calloc(1, sizeof(Spare) + buffer_bytes_));
  if (spare == nullptr) return nullptr;
  const std::lock_guard lock(spares_mutex_);
  spare->next = std::exchange(first_spare_, spare);
  if (++spares_ > peak_spares_) ++peak_spares_;
  return spare->data();
}

bool ActivityBuffers::FreeSpare(const uint8_t* data) {
  const std::lock_guard lock(spares_mutex_);
  for (Spare** link = &first_spare_; *link != nullptr; link = &(*link)->next) {
    if ((*link)->data() != data) continue;
    free(std::exchange(*link, (*link)->next));
    --spares_;
    return true;
  }
  return false;
}

bool ActivityBuffers::Return(const ReturnedBuffer& buffer) {
  Loan* const loan = LoanOf(buffer.data);
  if (loan == nullptr) return false;
  if (!slots_.Owns(buffer.data)) spill_.Evict(buffer.data);
  loan->returned = buffer;
  loan->returned.valid_bytes = std::min(buffer.valid_bytes, buffer_bytes_);
  loan->returned_before = last_returned_;
  while (!last_returned_.compare_exchange_weak(loan->returned_before, loan)) {
  }
  // Queued first, so that whoever sees the buffer no longer held also finds it in the queue.
  // Recycle waits for this store.
  --held_;
  loan->held = false;
  return true;
}

std::vector<ReturnedBuffer> ActivityBuffers::TakeReturned() {
  std::vector<ReturnedBuffer> buffers;
  for (Loan* loan = last_returned_.exchange(nullptr); loan != nullptr;
       loan = loan->returned_before) {
    buffers.push_back(loan->returned);
  }
  std::reverse(buffers.begin(), buffers.end());
  return buffers;
}

void ActivityBuffers::Recycle(uint8_t* data) {
  const bool pooled = slots_.Owns(data);
  // CUPTI would otherwise zero it on a thread that is launching work.
  if (pooled) std::memset(data, 0, buffer_bytes_);
  Loan& loan = *LoanOf(data);
  base::WaitUntil(base::kSecondNs, [&] { return !loan.held; });
  loan.lent_ticks = 0;
  pooled ? slots_.Release(data) : spill_.Release(data);
  if (!IsHalfOfPool(--unread_)) may_spill_ = false;
}

void ActivityBuffers::PrepareToSpill() {
  // This much holds 60,000 launches, which leaves time to make the first file.
  constexpr size_t kReserveBytes = 15 << 20;
  if (!spill_worker_.started() && spill_.capacity() > 0 && ever_lent() &&
      unread_ + kReserveBytes / buffer_bytes_ > slots_.slot_count()) {
    NoteSpillStatus(spill_worker_.Start("gpuscope-spill", [this] { MaintainSpillFiles(); }));
  }
  // Most programs never need a spill file, so a failure is reported only once the pool has run out.
  if (!ever_ran_out_ || reported_spill_error_) return;
  std::unique_lock lock(spill_error_mutex_);
  const absl::Status error = spill_error_;
  lock.unlock();
  if (error.ok()) return;
  reported_spill_error_ = true;
  base::Notice(absl::StrCat("no file for the buffers that CUPTI holds back (", error.message(),
                            "); records are lost"));
}

void ActivityBuffers::NoteSpillStatus(const absl::Status& status) {
  if (status.ok()) return;
  const std::lock_guard lock(spill_error_mutex_);
  spill_error_ = status;
}

void ActivityBuffers::MaintainSpillFiles() {
  const FileThread file_thread;
  for (int64_t pause_ms = 0; spill_worker_.NextRound(pause_ms * base::kMillisecondNs);) {
    const absl::Status status = spill_.Maintain();
    NoteSpillStatus(status);
    pause_ms = !status.ok() ? 250 : spill_.in_use() ? 5 : 50;
  }
}

bool ActivityBuffers::TakeOutOfRoom() {
  return ran_out_.exchange(false) || (IsHalfOfPool(held_) && spill_.NearlyFull());
}

uint64_t ActivityBuffers::SettledTicks(uint64_t now_ticks) const {
  for (const Loan& loan : absl::MakeSpan(loans_.data(), loans_used_)) {
    if (const uint64_t lent = loan.lent_ticks; lent != 0) now_ticks = std::min(now_ticks, lent);
  }
  return now_ticks;
}

uint64_t ActivityBuffers::OldestHeldTicks() const {
  uint64_t oldest = UINT64_MAX;
  for (const Loan& loan : absl::MakeSpan(loans_.data(), loans_used_)) {
    if (const uint64_t lent = loan.lent_ticks; lent != 0 && loan.held) {
      oldest = std::min(oldest, lent);
    }
  }
  return oldest;
}

size_t ActivityBuffers::CountUnreadLentBefore(uint64_t ticks) const {
  return std::count_if(loans_.data(), loans_.data() + loans_used_, [&](const Loan& loan) {
    const uint64_t lent = loan.lent_ticks;
    return lent != 0 && lent < ticks;
  });
}

size_t ActivityBuffers::CountHeldLentBefore(uint64_t ticks) const {
  return std::count_if(loans_.data(), loans_.data() + loans_used_,
                       [&](const Loan& loan) { return loan.held && loan.lent_ticks < ticks; });
}

}  // namespace gpuscope::runtime
