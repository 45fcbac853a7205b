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

struct InputOptions {
  std::vector<std::string> traces;
  std::string from, to;  // as typed; empty for no limit
};

struct ReportOptions {
  InputOptions inputs;
  std::string step;
  bool json = false;
};
int Report(const ReportOptions& options);

struct ExportOptions {
  InputOptions inputs;
  std::string format = "chrome";
  std::string output_file;
};
int Export(const ExportOptions& options);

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
