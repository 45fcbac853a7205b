// Sorts each batch of records into the captures that they belong to.
//
// Host events go by their time. A GPU operation goes with the call that launched it, however late
// it runs or arrives, so a stopped capture stays here until CUPTI has handed back every buffer that
// it held at the stop.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <utility>

#include "core/format/records.h"
#include "runtime/buffer/watermarks.h"
#include "runtime/capture/files.h"
#include "runtime/capture/output.h"

namespace gpuscope::runtime {

class Captures {
 public:
  explicit Captures(Output& output)
      : output_(output), json_row_bytes_(output.budget.snapshot_json_row_bytes) {}

  // With `takes_earlier` the capture also gets records from before `start_ns`, as that of a whole
  // run does.
  void Start(int64_t start_ns, bool takes_earlier);
  void Stop(int64_t stop_ns);
  // Starts and stops a capture of past time. It gets JSON only if that fits in one part.
  void StartSnapshot(uint32_t number, int64_t start_ns, int64_t stop_ns);
  // For a hang: work that is still running belongs here, even if its launch has left the ring.
  void TakeAllUnfinishedWork() { takes_all_unfinished_ = true; }
  // For a snapshot: adds rows to the next chunk, whatever their times.
  void AddToNextChunk(format::Records rows) { added_ = std::move(rows); }

  // How much memory the rows that wait for the next JSON parts may take from here on.
  void SetJsonRowBytes(size_t bytes) { json_row_bytes_ = bytes; }

  bool AnyCanFinish(const Watermarks& watermarks) const;

  // Writes a chunk for each capture, and returns how many captures finished. `shared` is the state
  // that all chunks have in common. Operations whose launch is still unknown are held back for the
  // next batch. May move the rows out of `batch`. `open_scopes` keeps its scopes; its only loss is
  // that of events::MissingScopes.
  int Write(const pb::State& shared, format::Records& batch, format::Records& open_scopes,
            const Watermarks& watermarks);

 private:
  struct Capture {
    uint32_t number;
    int64_t start_ns;
    int64_t takes_from_ns;
    int64_t stop_ns = format::kMaxTimeNs;
    // Ids are given out in order, so those of the capture's calls form a range.
    uint64_t first_correlation;
    uint64_t last_correlation = 0;
    std::unique_ptr<CaptureFiles> files;  // made on first use

    bool stopped() const { return stop_ns != format::kMaxTimeNs; }
    bool Contains(int64_t time_ns) const { return takes_from_ns <= time_ns && time_ns < stop_ns; }
    bool Overlaps(const format::Interval& row) const {
      return takes_from_ns <= row.end_ns() && row.start_ns < stop_ns;
    }
    bool CanFinish(const Watermarks& watermarks) const;
  };

  Capture* ByTime(int64_t time_ns);
  Capture* ByCorrelation(uint64_t correlation);
  void ExtendCorrelationRanges(const format::Records& records);
  std::vector<Capture*> AssignOperations(const format::Records& records,
                                         const Watermarks& watermarks);
  template <class Visitor>
  void ForEachTableFilter(const Capture& capture, const std::vector<Capture*>& owners,
                          Visitor visit);
  void FillChunk(format::Records& batch, const std::vector<Capture*>& owners,
                 const Capture& capture);
  void WriteChunk(Capture& capture, const pb::State& shared, const Watermarks& watermarks);
  // Returns whether chunk_ has all of `open_scopes`, which must then be swapped back.
  bool BorrowOrCopyOpenScopes(format::Records& open_scopes, const Capture& capture);
  void KeepJsonWithinBudget(const format::Records& open_scopes);

  Output& output_;
  size_t json_row_bytes_;
  std::deque<Capture> captures_;  // the unfinished ones, oldest first
  uint32_t started_ = 0;
  bool is_snapshot_ = false;
  bool takes_all_unfinished_ = false;
  format::Records added_;      // by AddToNextChunk
  format::Records undecided_;  // operations held back until their launch is known
  format::Chunk chunk_;
};

}  // namespace gpuscope::runtime
