// One process's rows as an importer gathers them, and the last steps that make them a trace.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/loss.h"
#include "core/format/records.h"
#include "core/model/trace.h"

namespace gpuscope::import {

// For a whole file. At some 100 bytes each once joined, these are as many as a large server holds.
inline constexpr uint64_t kMaxEvents = 500'000'000;
inline constexpr size_t kMaxProcesses = 16384;
absl::Status TooManyEvents();

// Nothing unless both the start and the duration are small enough to be real. The start may be
// negative: it counts from the file's own origin.
std::optional<format::Interval> CheckedInterval(std::optional<int64_t> start_ns,
                                                std::optional<int64_t> duration_ns);

struct ImportedRecords {
  void AddLoss(absl::string_view reason, uint64_t count);
  void AddLoss(base::Loss loss, uint64_t count = 1) { AddLoss(base::LossName(loss), count); }

  // `state.devices` may list devices that did no work; those are dropped.
  pb::State state;
  format::Records records;           // of two scopes with equal times, the outer comes first
  std::optional<int64_t> opened_ns;  // scopes that start here began earlier
};

// Adds `origin_ns` to every time, fills in the rest of the state, and joins.
absl::StatusOr<model::Trace> FinishDraft(ImportedRecords draft, int64_t origin_ns);

}  // namespace gpuscope::import
