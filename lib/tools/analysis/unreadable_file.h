// A file that was found in a folder of traces, and was skipped because it could not be read.
#pragma once

#include <string>

namespace gpuscope::analysis {

struct UnreadableFile {
  std::string file;
  std::string error;  // the cause, without the file's name
};

}  // namespace gpuscope::analysis
