// Guesses, from its name and its first bytes, what a file that was found in a folder is.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace gpuscope::import {

enum class FileRole {
  kUnrelated,
  kTrace,
  kPossibleTrace,
  kDamagedTrace,  // only its name suggests a trace; loading it gives the cause
  kExport,        // written by `gpuscope export`, probably from the traces beside it
  kNsightReport,  // needs converting
  kOtherFormat,   // from a profiler that gpuscope does not read; loading it says which
};

// `path` must not be a pipe, since it is opened and read.
FileRole RoleOfFile(const std::string& path);

// Returns STEM for STEM.json and STEM.partN.json, gzipped or not, and else an empty string. The
// library writes these files beside STEM.gpuscope.pb.
absl::string_view StemOfJson(absl::string_view path);

// The library names its JSON files PROGRAM.HOST.PID[.rankR].N.json.
bool IsNamedByLibrary(absl::string_view path);

}  // namespace gpuscope::import
