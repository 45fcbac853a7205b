#include "runtime/buffer/name_registry.h"

#include <algorithm>
#include <cstring>

#include "absl/hash/hash.h"

namespace gpuscope::runtime {

using events::Name;
using events::NameTable;

// Entries are larger than their header, so this many buckets can never fill up.
NameRegistry::NameRegistry(size_t bytes)
    : memory_(bytes),
      bucket_count_(bytes / (sizeof(NameTable::Header) + sizeof(uint32_t))),
      used_bytes_(bucket_count_ * sizeof(uint32_t)) {
  mirror_address_.WipeOnFork();
}

uint32_t NameRegistry::Store(const Name& entry) {
  const size_t text_bytes = entry.name.size() + entry.file.size();
  const size_t bytes =
      sizeof(NameTable::Header) + (text_bytes / NameTable::kUnitBytes + 1) * NameTable::kUnitBytes;
  size_t offset = used_bytes_.load(std::memory_order_relaxed);
  do {
    if (bytes > memory_.size() - offset) return 0;
  } while (!used_bytes_.compare_exchange_weak(offset, offset + bytes, std::memory_order_relaxed));
  const NameTable::Header header{static_cast<uint32_t>(entry.name.size()),
                                 static_cast<uint32_t>(entry.file.size()), entry.line};
  char* const out = memory_.data() + offset;
  std::memcpy(out, &header, sizeof header);
  std::copy(entry.file.begin(), entry.file.end(),
            std::copy(entry.name.begin(), entry.name.end(), out + sizeof header));
  if (char* const mirror = Mirror()) std::memcpy(mirror + offset, out, bytes);
  return static_cast<uint32_t>(offset / NameTable::kUnitBytes);
}

uint32_t NameRegistry::Intern(const Name& entry) {
  auto* const buckets = reinterpret_cast<uint32_t*>(memory_.data());
  uint32_t stored = 0;
  for (size_t hash = absl::HashOf(entry.name, entry.file, entry.line);; ++hash) {
    uint32_t* const bucket = &buckets[hash % bucket_count_];
    uint32_t id = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
    if (id == 0) {
      if (stored == 0) stored = Store(entry);
      if (stored == 0 || __atomic_compare_exchange_n(bucket, &id, stored, /*weak=*/false,
                                                     __ATOMIC_RELEASE, __ATOMIC_ACQUIRE)) {
        return stored;
      }
    }
    const Name other = table().Find(id);
    if (other.name == entry.name && other.file == entry.file && other.line == entry.line) return id;
  }
}

void NameRegistry::MirrorTo(char* mirror) {
  Mirror() = mirror;
  const size_t first = bucket_count_ * sizeof(uint32_t);
  if (mirror != nullptr) std::memcpy(mirror + first, memory_.data() + first, used_bytes_ - first);
}

}  // namespace gpuscope::runtime
