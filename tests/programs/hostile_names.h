#pragma once

#include <string>
#include <vector>

// Names that break careless writers.
inline std::vector<std::string> HostileNames() {
  return {"a \"quote\"",
          "back\\slash",
          "new\nline",
          "one\x01",
          "high\xFF",
          "\x1B[2Jclear",
          "\xF0\x9F\x9A\x80",
          "",
          std::string(64 << 10, 'x')};
}
