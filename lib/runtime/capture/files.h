// Writes the files of one capture: the protobuf file, and Chrome JSON if the settings ask for it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/container/btree_map.h"
#include "core/base/loss.h"
#include "core/format/records.h"
#include "runtime/capture/chrome_parts.h"
#include "runtime/capture/output.h"
#include "runtime/capture/output_file.h"

namespace gpuscope::runtime {

class CaptureFiles {
 public:
  explicit CaptureFiles(Output& output) : output_(output) {}

  // Adds the loss totals to the chunk's state and writes it. A chunk that cannot be written is
  // counted, and later ones are still tried. If the file was deleted, what it held is counted, and
  // a new one is begun. The finished chunk also ends the JSON, and says on stderr what was written.
  void Write(format::Chunk& chunk, int64_t settled_ns);

  // Closes the file until the next Write. Many stopped captures can be waiting for late records,
  // and they must not use up the host's descriptors.
  void ReleaseDescriptor();

  // Null unless JSON is being written.
  ChromeParts* json() { return json_.get(); }
  void AbandonJson(absl::string_view why);

 private:
  void StartAgain(format::Chunk& chunk);
  absl::Status Append(format::Chunk& chunk, bool only_state);
  void CountUnwritten(const format::Chunk& chunk, const absl::Status& cause);
  void PrintSummary(const pb::State& state) const;

  Output& output_;
  std::unique_ptr<OutputFile> file_;
  std::unique_ptr<ChromeParts> json_;
  std::string abandoned_json_;  // its summary
  uint64_t sequence_ = 0;
  uint64_t events_ = 0;
  int64_t written_until_ns_ = 0;
  absl::btree_map<std::string, uint64_t> losses_;  // by reason
  // What was not written since the last chunk that was.
  uint64_t unwritten_events_ = 0;
  base::Loss unwritten_reason_ = base::Loss::kDiskWriteFailed;
  bool reported_failure_ = false;
};

}  // namespace gpuscope::runtime
