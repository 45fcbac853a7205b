// Converts strings to the argv or envp array that exec and posix_spawn take.
#pragma once

#include <string>
#include <vector>

namespace gpuscope::doctor {

// The array ends with null. Its pointers point into `words`, which must outlive it.
inline std::vector<char*> ToArgv(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace gpuscope::doctor
