#include "runtime/buffer/name_registry.h"

#include <algorithm>
#include <cstring>

#include "absl/hash/hash.h"

namespace gpuscope::runtime {
namespace {

constexpr size_t kUnitBytes = 4;

struct Header {
  uint32_t name_bytes;
  uint32_t file_bytes;
  uint32_t line;
};

}  // namespace

// Entries are larger than their header, so this many buckets can never fill up.
NameRegistry::NameRegistry(size_t bytes)
    : memory_(bytes),
      bucket_count_(bytes / (sizeof(Header) + sizeof(uint32_t))),
      used_bytes_(bucket_count_ * sizeof(uint32_t)) {}

uint32_t NameRegistry::Store(const Entry& entry) {
  const size_t text_bytes = entry.name.size() + entry.file.size();
  const size_t bytes = sizeof(Header) + (text_bytes / kUnitBytes + 1) * kUnitBytes;
  size_t offset = used_bytes_.load(std::memory_order_relaxed);
  do {
    if (bytes > memory_.size() - offset) return 0;
  } while (!used_bytes_.compare_exchange_weak(offset, offset + bytes, std::memory_order_relaxed));
  const Header header{static_cast<uint32_t>(entry.name.size()),
                      static_cast<uint32_t>(entry.file.size()), entry.line};
  char* const out = memory_.data() + offset;
  std::memcpy(out, &header, sizeof header);
  std::copy(entry.file.begin(), entry.file.end(),
            std::copy(entry.name.begin(), entry.name.end(), out + sizeof header));
  return static_cast<uint32_t>(offset / kUnitBytes);
}

uint32_t NameRegistry::Intern(const Entry& entry) {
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
    const Entry other = Find(id);
    if (other.name == entry.name && other.file == entry.file && other.line == entry.line) return id;
  }
}

NameRegistry::Entry NameRegistry::Find(uint32_t id) const {
  const size_t offset = id * kUnitBytes;
  Header header{};
  if (offset < bucket_count_ * sizeof(uint32_t) || offset + sizeof header > memory_.size()) {
    return {};
  }
  std::memcpy(&header, memory_.data() + offset, sizeof header);
  const size_t start = offset + sizeof header;
  if (size_t{header.name_bytes} + header.file_bytes > memory_.size() - start) return {};
  const char* const name = memory_.data() + start;
  return {{name, header.name_bytes}, {name + header.name_bytes, header.file_bytes}, header.line};
}

}  // namespace gpuscope::runtime
