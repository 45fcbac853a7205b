#include "sources/activity_buffers.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/clock.h"

namespace gpuscope::sources {

ActivityBuffers::ActivityBuffers(size_t budget_bytes)
    : slots_(kActivityBufferBytes, budget_bytes / kActivityBufferBytes),
      loans_(slots_.slot_count()) {}

uint8_t* ActivityBuffers::Lend(bool must_supply) {
  ever_lent_ = true;
  void* data = slots_.Acquire();
  if (data != nullptr) {
    Loan& loan = loans_[slots_.IndexOf(data)];
    loan.lent_ticks = base::Ticks();
    loan.held = true;
  } else if (must_supply && (data = calloc(1, kActivityBufferBytes)) != nullptr) {
    const uint64_t spares = ++spares_;
    uint64_t peak = peak_spares_;
    while (peak < spares && !peak_spares_.compare_exchange_weak(peak, spares)) {
    }
  }
  return static_cast<uint8_t*>(data);
}

void ActivityBuffers::Return(const ReturnedBuffer& buffer) {
  if (IsSpare(buffer.data)) {
    free(buffer.data);
    --spares_;
    return;
  }
  Loan& loan = loans_[slots_.IndexOf(buffer.data)];
  loan.returned = buffer;
  loan.returned.valid_bytes = std::min(buffer.valid_bytes, kActivityBufferBytes);
  // Whoever sees it no longer held must find it queued; Recycle waits for this store.
  slots_.Publish(buffer.data);
  loan.held = false;
}

std::vector<ReturnedBuffer> ActivityBuffers::TakeReturned() {
  std::vector<void*> slots;
  slots_.TakePublished(slots);
  std::vector<ReturnedBuffer> buffers;
  buffers.reserve(slots.size());
  for (void* slot : slots) buffers.push_back(loans_[slots_.IndexOf(slot)].returned);
  return buffers;
}

void ActivityBuffers::Recycle(uint8_t* data) {
  // CUPTI would otherwise zero it on a thread that is launching work.
  std::memset(data, 0, kActivityBufferBytes);
  Loan& loan = loans_[slots_.IndexOf(data)];
  base::WaitUntil(base::kSecondNs, [&] { return !loan.held; });
  loan.lent_ticks = 0;
  slots_.Release(data);
}

uint64_t ActivityBuffers::SettledTicks(uint64_t now_ticks) const {
  for (const Loan& loan : loans_) {
    if (const uint64_t lent = loan.lent_ticks; lent != 0) now_ticks = std::min(now_ticks, lent);
  }
  return now_ticks;
}

size_t ActivityBuffers::UnreadSince(uint64_t ticks) const {
  return std::count_if(loans_.begin(), loans_.end(), [&](const Loan& loan) {
    const uint64_t lent = loan.lent_ticks;
    return lent != 0 && lent < ticks;
  });
}

size_t ActivityBuffers::HeldSince(uint64_t ticks) const {
  return std::count_if(loans_.begin(), loans_.end(),
                       [&](const Loan& loan) { return loan.held && loan.lent_ticks < ticks; });
}

}  // namespace gpuscope::sources
