// What all of a process's captures share: the folder, the numbering and the disk quota.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/settings.h"
#include "core/format/encoder.h"
#include "runtime/capture/budget.h"
#include "runtime/capture/output_file.h"

namespace gpuscope::runtime {

// Makes `text` safe to type in a shell, and short enough to be part of a file name.
std::string FileNamePart(absl::string_view text);

pb::Process DescribeProcess(const base::Settings& settings);

class Output {
 public:
  Output(const base::Settings& settings, const pb::Process& process);

  // PROGRAM.HOST.PID[.rankR].N.gpuscope.pb, with the next N that nobody has used.
  absl::StatusOr<std::unique_ptr<OutputFile>> CreateTraceFile();

  // The path of the latest of those, without its suffix, is stem() and latest_number().
  const std::string& stem() const { return stem_; }
  uint32_t latest_number() const { return next_number_ - 1; }

  // JSON is some fifty times larger, and can be made again from the protobuf file, so it stops at
  // three quarters of the quota.
  bool HasRoomForTrace(uint64_t bytes) const { return used_bytes + bytes <= settings.disk_bytes; }
  bool HasRoomForJson(uint64_t bytes) const {
    return used_bytes + bytes <= settings.disk_bytes / 4 * 3;
  }

  const base::Settings& settings;
  const Budget budget;
  format::Encoder encoder;
  uint64_t used_bytes = 0;
  // Monotonic; set by the exiting thread. JSON stops at this time, to leave time for the protobuf
  // file.
  std::atomic<int64_t> json_deadline_ns{INT64_MAX};

 private:
  const std::string stem_;
  uint32_t next_number_ = 0;
};

}  // namespace gpuscope::runtime
