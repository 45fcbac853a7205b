#include "sources/activity_buffers.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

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
    return static_cast<uint8_t*>(data);
  }
  auto* const spare = static_cast<Spare*>(must_supply ? calloc(1, sizeof(Spare)) : nullptr);
  if (spare == nullptr) return nullptr;
  const std::lock_guard lock(spares_mutex_);
  spare->next = std::exchange(first_spare_, spare);
  if (++spares_ > peak_spares_) ++peak_spares_;
  return spare->data;
}

bool ActivityBuffers::FreeSpare(const uint8_t* data) {
  const std::lock_guard lock(spares_mutex_);
  for (Spare** link = &first_spare_; *link != nullptr; link = &(*link)->next) {
    if ((*link)->data != data) continue;
    free(std::exchange(*link, (*link)->next));
    --spares_;
    return true;
  }
  return false;
}

void ActivityBuffers::Return(const ReturnedBuffer& buffer) {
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
