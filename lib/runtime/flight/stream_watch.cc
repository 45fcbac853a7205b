#include "runtime/flight/stream_watch.h"

#include <algorithm>

namespace gpuscope::runtime {
namespace {

constexpr size_t kMaxWatchedStreams = 1024;
constexpr double kMaxDrainNs = 1e15;

}  // namespace

// Streams past the limit share one entry.
StreamWatch::Stream& StreamWatch::StreamOf(const format::Shape& shape) {
  const std::pair key(shape.context, shape.stream);
  const bool has_room = streams_.size() < kMaxWatchedStreams || streams_.contains(key);
  return streams_[has_room ? key : std::pair(format::kNoId, format::kNoId)];
}

void StreamWatch::NoteCompleted(const format::Records& batch, int64_t now_ns) {
  absl::erase_if(streams_, [&](const auto& entry) {
    const Stream& stream = entry.second;
    return stream.unfinished == 0 && !stream.found_stuck &&
           stream.completed_ns < now_ns - 2 * limit_ns_;
  });
  for (const format::Operation& operation : batch.operations) {
    Stream& stream = StreamOf(batch.shapes[operation.shape]);
    stream.completed_ns = std::max(stream.completed_ns, operation.end_ns());
    stream.busy_ns += static_cast<double>(operation.duration_ns);
    ++stream.completed;
    stream.found_stuck = false;
  }
}

void StreamWatch::NoteUnfinished(const format::Records& batch) {
  for (const format::Operation& operation : batch.unfinished) {
    if (operation.correlation == 0) continue;
    Stream& stream = StreamOf(batch.shapes[operation.shape]);
    stream.first_unfinished = std::min(stream.first_unfinished, operation.correlation);
    ++stream.unfinished;
  }
}

StreamWatch::Verdict StreamWatch::Judge(uint64_t first_recent, int64_t flush_ns) {
  Verdict verdict;
  for (auto& [key, stream] : streams_) {
    const auto unfinished = static_cast<double>(std::exchange(stream.unfinished, 0));
    if (std::exchange(stream.first_unfinished, UINT64_MAX) >= first_recent) continue;
    // Half of the limit, since the flush has taken the records, and there is no second look.
    if (stream.completed == 0 || stream.completed_ns < flush_ns - limit_ns_ / 2) {
      verdict.stuck = true;
      verdict.newly_stuck |= !std::exchange(stream.found_stuck, true);
      continue;
    }
    const double mean_ns = stream.busy_ns / static_cast<double>(stream.completed);
    verdict.drain_ns =
        std::max(verdict.drain_ns,
                 static_cast<int64_t>(std::clamp(2 * unfinished * mean_ns, 1.0, kMaxDrainNs)));
  }
  return verdict;
}

}  // namespace gpuscope::runtime
