// The commands of the gpuscope program. Each returns its exit status.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace gpuscope::cli {

inline constexpr int kExitBadInput = 2;

// Says what is wrong on stderr, and returns kExitBadInput.
int Fail(const absl::Status& status);

struct RecordOptions {
  std::string output_folder;
  std::vector<std::string> command;
};
int Record(const RecordOptions& options);

struct ReportOptions {
  std::vector<std::string> traces;
  bool json = false;
};
int Report(const ReportOptions& options);

struct ExportOptions {
  std::vector<std::string> traces;
  std::string output_file;
};
int ExportChrome(const ExportOptions& options);

struct DoctorOptions {
  std::string output_folder;
  bool overhead = false;
  bool json = false;
  int rounds = 5;
  int loop_ms = 200;
  int timeout_s = 60;
};
int Doctor(const DoctorOptions& options);

}  // namespace gpuscope::cli
