// Writes a capture as Chrome JSON while it runs, in parts that a viewer can each open alone.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "core/format/records.h"
#include "core/model/trace.h"
#include "runtime/capture/output.h"

namespace gpuscope::runtime {

// The first part is STEM.json, and later ones STEM.part0002.json and so on.
class ChromeParts {
 public:
  ChromeParts(std::string stem, Output& output)
      : stem_(std::move(stem)), output_(output), ledger_(output.budget.json_live_allocations) {}

  // Every launch made before `settled_ns` has been added by now, with its operations.
  void Add(const format::Chunk& chunk, int64_t settled_ns);
  size_t MemoryBytes() const { return kOwnBytes + waiting_.MemoryBytes(); }

  // Writes out the older rows, at least half of them. `open_scopes` may include other captures'.
  void WriteOlderRows(const format::Records& open_scopes);
  void Finish(const format::Records& open_scopes);
  // Drops the waiting rows, and writes no more parts.
  void Abandon(const absl::Status& why);

  // "/tmp/decode.node7.41.0.json (3 parts)", and why it stopped early if it did.
  std::string Summary() const;

 private:
  static constexpr size_t kOwnBytes = 4096;  // this object, its state and its empty tables

  void WritePart(format::Records part, const format::Records& open_scopes, int64_t cut_ns);
  absl::Status WriteFile(const model::Trace& trace);
  std::string PartPath(int number) const;

  const std::string stem_;
  Output& output_;
  format::Records waiting_;
  pb::State state_;
  int64_t settled_ns_ = 0;
  int64_t last_cut_ns_ = 0;
  model::MemoryLedger ledger_;  // carries the memory counters from part to part
  int parts_ = 0;
  absl::Status status_;  // after a failure, nothing more is kept or written
};

}  // namespace gpuscope::runtime
