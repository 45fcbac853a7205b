// Reads a PyTorch (Kineto) trace, keeping every number as the text that the file has.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sim {

// An object's scalars by their path, such as "ts", "args.stream" and "args.grid.0".
struct Fields {
  std::map<std::string, std::string, std::less<>> values;

  // Empty if missing.
  const std::string& Text(std::string_view path) const;
  // Reads the number at the end of the text, so that "stream 7" is 7.
  int64_t Number(std::string_view path, int64_t fallback = 0) const;
};

struct KinetoFile {
  int64_t base_ns = 0;
  std::vector<Fields> devices;
  std::vector<Fields> events;
};

// Takes plain or gzipped JSON, and keeps the events that `wanted` accepts.
// Throws std::runtime_error if it cannot.
KinetoFile ReadKinetoFile(const std::string& path, bool (*wanted)(const Fields& event));

// Converts a JSON number of microseconds, rounding to the nearest. Empty if it is not a number or
// does not fit. A double would lose the last digits.
std::optional<int64_t> ParseMicrosecondsToNs(std::string_view text);

}  // namespace sim
