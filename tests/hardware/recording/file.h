// Reads what tap.cc wrote. Both functions throw std::exception if it is bad.
#pragma once

#include <zlib.h>

#include <cstdint>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace recording {

// The first is the header. The file may be compressed with gzip.
inline std::vector<nlohmann::json> ReadEvents(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (file == nullptr) throw std::runtime_error("cannot be opened");
  std::vector<nlohmann::json> events;
  std::string line;
  // A last line with no end is from a process that was killed, and is left out.
  for (char part[4096]; gzgets(file.get(), part, sizeof part) != nullptr;) {
    line += part;
    if (line.empty() || line.back() != '\n') continue;
    if (!events.emplace_back(nlohmann::json::parse(line, nullptr, false)).is_object())
      throw std::runtime_error("line " + std::to_string(events.size()) + " is not a JSON object");
    line.clear();
  }
  int error = Z_OK;
  gzerror(file.get(), &error);
  if (error != Z_OK) throw std::runtime_error("cannot be read to its end");
  if (events.empty() || events[0].value("format", 0) != 1)
    throw std::runtime_error("is not a recording of format 1");
  return events;
}

// Its pointers are still those of the process that was recorded.
inline std::vector<uint8_t> RawBytes(const nlohmann::json& block) {
  const auto& hex = block.at("bytes").get_ref<const std::string&>();
  if (hex.size() % 2 != 0 || hex.find_first_not_of("0123456789abcdef") != std::string::npos)
    throw std::runtime_error("a block is not in hexadecimal");
  const auto digit = [&](size_t i) { return hex[i] <= '9' ? hex[i] - '0' : hex[i] - 'a' + 10; };
  std::vector<uint8_t> bytes(hex.size() / 2);
  for (size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<uint8_t>(digit(2 * i) * 16 + digit(2 * i + 1));
  return bytes;
}

}  // namespace recording
