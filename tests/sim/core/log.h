// The simulator's own account of what it did: one JSON object a line.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sim {

// Opens the file that the settings name, if any. The summary is added after all exit handlers.
void OpenLog();
bool IsLogging();

class LogLine {
 public:
  explicit LogLine(std::string_view kind);

  LogLine& Add(std::string_view key, uint64_t number);
  LogLine& Add(std::string_view key, std::string_view text);
  void Write();

 private:
  std::string json_;
};

}  // namespace sim
