// Interning tables, which hold each value once and give it an id. Id 0 is always the empty value.
#pragma once

#include <cstdint>
#include <cstring>
#include <deque>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace gpuscope::format {

class StringTable {
 public:
  StringTable() = default;
  StringTable(StringTable&&) = default;
  StringTable& operator=(StringTable&&) = default;

  uint32_t Intern(absl::string_view text) {
    if (text.empty()) return 0;
    if (const auto found = ids_.find(text); found != ids_.end()) return found->second;
    bytes_ += text.size() + kOverheadBytes;
    const uint32_t id = size();
    ids_.emplace(texts_.emplace_back(text), id);
    return id;
  }

  absl::string_view operator[](uint32_t id) const {
    return id == 0 ? absl::string_view() : absl::string_view(texts_[id - 1]);
  }
  uint32_t size() const { return static_cast<uint32_t>(texts_.size() + 1); }
  size_t MemoryBytes() const { return bytes_; }

 private:
  static constexpr size_t kOverheadBytes = 96;  // the string, its allocation and its map slot

  std::deque<std::string> texts_;  // a deque never moves them, so the keys below stay valid
  absl::flat_hash_map<absl::string_view, uint32_t> ids_;
  size_t bytes_ = 0;
};

template <class Value>
class ValueTable {
  static_assert(std::has_unique_object_representations_v<Value>, "compared as bytes: no padding");

 public:
  uint32_t Intern(const Value& value) {
    // Not in the constructor, which may run on a host thread, where an allocation can throw.
    if (ids_.empty()) ids_.try_emplace(Value{}, 0);
    const auto [entry, added] = ids_.try_emplace(value, size());
    if (added) values_.push_back(value);
    return entry->second;
  }

  const Value& operator[](uint32_t id) const { return values_[id]; }
  uint32_t size() const { return static_cast<uint32_t>(values_.size()); }
  size_t MemoryBytes() const { return values_.size() * 3 * sizeof(Value); }

 private:
  struct ByBytes {
    size_t operator()(const Value& value) const {
      return absl::HashOf(absl::string_view(reinterpret_cast<const char*>(&value), sizeof value));
    }
    bool operator()(const Value& a, const Value& b) const {
      return std::memcmp(&a, &b, sizeof a) == 0;
    }
  };

  std::vector<Value> values_{Value{}};
  absl::flat_hash_map<Value, uint32_t, ByBytes, ByBytes> ids_;
};

}  // namespace gpuscope::format
