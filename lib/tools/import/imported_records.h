// Holds the records that an importer collects for one process, and turns them into a trace.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/loss.h"
#include "core/format/records.h"
#include "core/model/trace.h"

namespace gpuscope::import {

// Limits for a whole file. An event takes about 100 bytes in a loaded trace, so kMaxEvents already
// needs the memory of a large server.
inline constexpr uint64_t kMaxEvents = 500'000'000;
inline constexpr size_t kMaxProcesses = 16384;
absl::Status TooManyEvents();

// Returns nullopt if either value is missing or out of range. The start may be negative, because it
// is relative to the file's own origin.
std::optional<format::Interval> CheckedInterval(std::optional<int64_t> start_ns,
                                                std::optional<int64_t> duration_ns);

struct ImportedRecords {
  void AddLoss(absl::string_view reason, uint64_t count);
  void AddLoss(base::Loss loss, uint64_t count = 1) { AddLoss(base::LossName(loss), count); }
  void AddUntimedOperation(uint64_t correlation) {
    AddLoss(base::Loss::kInvalidTimestamps);
    untimed_operations.push_back(correlation);
  }

  // `state.devices` may list devices that did no work; those are dropped.
  pb::State state;
  format::Records records;  // of two scopes with equal times, the outer comes first
  std::optional<int64_t>
      window_start_ns;  // if set, scopes that start at this time really began earlier
  std::vector<uint64_t> untimed_operations;  // the correlation ids of those with invalid times
};

// Adds `origin_ns` to every time, fills in the rest of the state, and calls model::BuildTrace.
absl::StatusOr<model::Trace> BuildImportedTrace(ImportedRecords imported, int64_t origin_ns);

}  // namespace gpuscope::import
