#include "core/format/index.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "absl/container/btree_set.h"
#include "absl/strings/match.h"

namespace gpuscope::format {
namespace {

// Part of the format, and specified in docs/reference/formats.md. Abseil's hashes would not do, as
// they change with each run.
class Checksum {
 public:
  void Add(uint64_t word) {
    sum_ = (sum_ ^ word) * 0x9E3779B97F4A7C15;
    sum_ ^= sum_ >> 32;
  }

  void Add(absl::string_view bytes) {
    Add(bytes.size());
    uint64_t word = 0;
    for (; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      Add(word);
    }
    word = 0;
    bytes.copy(reinterpret_cast<char*>(&word), sizeof word);
    Add(word);
  }

  uint32_t value() const { return static_cast<uint32_t>(sum_); }

 private:
  uint64_t sum_ = 1;
};

uint32_t ChecksumOf(const pb::Index& index, uint64_t sequence, absl::string_view zstd_chunk) {
  Checksum sum;
  sum.Add(sequence);
  sum.Add(zstd_chunk);
  sum.Add(static_cast<uint64_t>(index.first_ns()));
  sum.Add(static_cast<uint64_t>(index.last_ns()));
  sum.Add(index.first_call());
  sum.Add(index.last_call());
  sum.Add(index.memory_events());
  for (const uint32_t device : index.devices()) sum.Add(device);
  return sum.value();
}

struct Bounds {
  template <class Row>
  void Add(const std::vector<Row>& rows) {
    Bounds found = *this;  // a copy, which can stay in registers
    for (const Row& row : rows) found.Add(row);
    *this = found;
  }

  template <class Row>
  void Add(const Row& row) {
    if constexpr (std::is_base_of_v<Interval, Row>) {
      first_ns = std::min(first_ns, row.start_ns);
      last_ns = std::max(last_ns, row.end_ns());
    } else if constexpr (!std::is_same_v<Row, Thread> && !std::is_same_v<Row, Stream> &&
                         !std::is_same_v<Row, GraphEdge>) {
      first_ns = std::min(first_ns, row.time_ns);
      last_ns = std::max(last_ns, row.time_ns);
    }
    if constexpr (std::is_same_v<Row, Call> || std::is_same_v<Row, Sync> ||
                  std::is_same_v<Row, CallStack>) {
      before_first_call = std::min(before_first_call, row.correlation - 1);  // 0 wraps: ignored
      last_call = std::max(last_call, row.correlation);
    }
    if constexpr (std::is_same_v<Row, Scope>) has_open_scope |= row.state == pb::SCOPE_OPEN;
  }

  int64_t first_ns = INT64_MAX;
  int64_t last_ns = 0;
  uint64_t before_first_call = UINT64_MAX;
  uint64_t last_call = 0;
  bool has_open_scope = false;
};

absl::btree_set<uint32_t> DevicesOf(const Records& records) {
  absl::btree_set<uint32_t> devices;
  for (uint32_t id = 1; id < records.shapes.size(); ++id) {
    const Shape& shape = records.shapes[id];
    devices.insert(shape.device);
    if (shape.direction == pb::COPY_PTOP) {
      devices.insert({shape.source_device, shape.destination_device});
    }
  }
  return devices;
}

}  // namespace

void AddIndex(const Records& records, pb::Frame& frame) {
  if (!records.unfinished.empty() || !records.open_calls.empty() || MayHaveNcclRanges(records))
    return;
  Bounds bounds;
  ForEachTable([&](auto table) { bounds.Add(records.*table); });
  if (bounds.has_open_scope) return;
  pb::Index& index = *frame.mutable_index();
  index.set_first_ns(std::min(bounds.first_ns, bounds.last_ns));
  index.set_last_ns(bounds.last_ns);
  index.set_first_call(bounds.before_first_call + 1);
  index.set_last_call(bounds.last_call);
  index.set_memory_events(records.memory.size());
  for (const uint32_t device : DevicesOf(records)) index.add_devices(device);
  index.set_checksum(ChecksumOf(index, frame.sequence(), frame.zstd_chunk()));
}

bool IndexMatches(const pb::Index& index, uint64_t sequence, absl::string_view zstd_chunk) {
  return index.checksum() == ChecksumOf(index, sequence, zstd_chunk);
}

bool MayHaveNcclRanges(const Records& records) {
  for (uint32_t id = 1; id < records.sites.size(); ++id) {
    const absl::string_view name = records.strings[records.sites[id].name];
    // "nccl:all_reduce" is PyTorch's.
    if (absl::StartsWith(name, "nccl") && !absl::StartsWith(name, "nccl:")) return true;
  }
  return false;
}

}  // namespace gpuscope::format
