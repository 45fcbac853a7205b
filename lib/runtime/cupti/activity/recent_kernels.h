// A cache that finds a kernel's shape again without hashing its name, which can be kilobytes long.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "core/format/records.h"

namespace gpuscope::runtime {

// Keyed by the name's address, so every hit is checked in full: the records may have been cleared,
// and an address can come to hold another name once its module is unloaded.
class RecentKernels {
 public:
  // The position in records.shapes of `shape`, with `name` as its name. A name over
  // `max_name_bytes` is cut, and adds 1 to `cut_names`.
  uint32_t Intern(format::Shape& shape, const char* name, size_t max_name_bytes,
                  format::Records& records, uint64_t& cut_names) {
    uint32_t& guess = guesses_[Slot(shape, name)];
    if (guess < records.shapes.size() && name != nullptr) {
      const format::Shape& known = records.shapes[guess];
      shape.name = known.name;
      const absl::string_view known_name = records.strings[known.name];
      if (known.name != 0 && std::memcmp(&shape, &known, sizeof shape) == 0 &&
          std::strncmp(name, known_name.data(), known_name.size()) == 0 &&
          name[known_name.size()] == '\0') {
        return guess;
      }
    }
    const absl::string_view text = absl::NullSafeStringView(name);
    if (text.size() > max_name_bytes) ++cut_names;
    shape.name = records.strings.Intern(text.substr(0, max_name_bytes));
    return guess = records.shapes.Intern(shape);
  }

 private:
  static constexpr int kSlotBits = 12;

  static size_t Slot(const format::Shape& shape, const char* name) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    uint64_t hash = reinterpret_cast<uintptr_t>(name) * kGoldenRatio;
    for (const uint32_t part : {shape.grid[0], shape.grid[1], shape.stream,
                                shape.capture_path + shape.capture_arguments * 31}) {
      hash = (hash + part) * kGoldenRatio;
    }
    return hash >> (64 - kSlotBits);
  }

  std::array<uint32_t, size_t{1} << kSlotBits> guesses_{};
};

}  // namespace gpuscope::runtime
