#include "runtime/capture/files.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/base/notice.h"
#include "core/format/frame.h"
#include "core/format/losses.h"

namespace gpuscope::runtime {
namespace {

// Kept free on the disk and in the quota, for a last chunk that says what was lost.
constexpr uint64_t kLastChunkReserveBytes = 16 << 10;

// Each chunk's open scopes replace those of the chunk before, so only the last chunk's count.
uint64_t EventsIn(const format::Chunk& chunk) {
  return chunk.records.EventCount() + (chunk.state.finished() ? chunk.open_scopes.EventCount() : 0);
}

}  // namespace

absl::Status CaptureFiles::Append(format::Chunk& chunk, bool only_state) {
  chunk.state.clear_losses();
  for (const auto& [reason, count] : losses_) {
    pb::LossTotal& total = *chunk.state.add_losses();
    total.set_reason(reason);
    total.set_count(count);
  }
  // This row shows the gap in the timeline. Its count is already in the totals.
  format::AddLoss(chunk.records, unwritten_reason_, unwritten_events_,
                  std::max(written_until_ns_, chunk.state.start_ns()), chunk.state.until_ns());
  const absl::StatusOr<std::string> bytes = output_.encoder.Encode(chunk, sequence_);
  if (!bytes.ok()) return bytes.status();
  const uint64_t spare_bytes = only_state ? 0 : kLastChunkReserveBytes;
  if (!output_.HasRoomForTrace(bytes->size() + spare_bytes)) {
    return absl::OutOfRangeError("GPUSCOPE_DISK is used up");
  }
  if (file_ != nullptr &&
      file_->size_bytes() + bytes->size() + spare_bytes > format::kMaxFileBytes) {
    return absl::OutOfRangeError("the trace has reached 8 GiB, the most that can be read");
  }
  if (file_ == nullptr) {
    auto created = output_.CreateTraceFile();
    if (!created.ok()) return created.status();
    file_ = *std::move(created);
    if (output_.settings.write_json) {
      json_ = std::make_unique<ChromeParts>(
          std::string(absl::StripSuffix(file_->path(), format::kFileSuffix)), output_);
    }
  }
  if (absl::Status status = file_->Append(*bytes, spare_bytes); !status.ok()) return status;
  output_.used_bytes += bytes->size();
  ++sequence_;
  events_ += EventsIn(chunk);
  written_until_ns_ = chunk.state.until_ns();
  unwritten_events_ = 0;
  return absl::OkStatus();
}

void CaptureFiles::CountUnwritten(const format::Chunk& chunk, const absl::Status& cause) {
  const uint64_t events = EventsIn(chunk);
  unwritten_reason_ =
      absl::IsOutOfRange(cause) ? base::Loss::kDiskQuota : base::Loss::kDiskWriteFailed;
  unwritten_events_ += events;
  if (events > 0) losses_[std::string(base::LossName(unwritten_reason_))] += events;
  if (!std::exchange(reported_failure_, true)) {
    base::Notice(absl::StrCat(
        cause.message(), "; records are being dropped",
        file_ == nullptr && !absl::IsOutOfRange(cause) ? "; check GPUSCOPE_OUTPUT" : ""));
  }
}

void CaptureFiles::StartAgain(format::Chunk& chunk) {
  base::Notice(absl::StrCat(file_->path(), " was deleted or emptied, with its ", events_,
                            " records; going on in a new file"));
  format::AddLoss(chunk.records, base::Loss::kOutputDeleted, std::exchange(events_, 0),
                  chunk.state.start_ns(), written_until_ns_);
  output_.used_bytes -= file_->size_bytes();
  file_.reset();
  json_.reset();
  abandoned_json_.clear();
  sequence_ = 0;
}

void CaptureFiles::Write(format::Chunk& chunk, int64_t settled_ns) {
  if (file_ != nullptr && file_->IsGone()) StartAgain(chunk);
  for (const format::Loss& loss : chunk.records.losses) {
    losses_[std::string(chunk.records.strings[loss.reason])] += loss.count;
  }
  absl::Status status = Append(chunk, /*only_state=*/false);
  if (!status.ok()) {
    CountUnwritten(chunk, status);
    chunk.records.Clear();
    format::Records open_scopes = std::exchange(chunk.open_scopes, {});
    if (chunk.state.finished()) status = Append(chunk, /*only_state=*/true);
    chunk.open_scopes = std::move(open_scopes);
  }
  if (json_) json_->Add(chunk, settled_ns);
  if (!chunk.state.finished()) return;
  ReleaseDescriptor();
  if (json_) json_->Finish(chunk.open_scopes);
  if (sequence_ > 0) PrintSummary(chunk.state);
}

void CaptureFiles::AbandonJson(absl::string_view why) {
  json_->Abandon(absl::ResourceExhaustedError(why));
  abandoned_json_ = json_->Summary();
  json_.reset();
}

void CaptureFiles::ReleaseDescriptor() {
  if (file_ != nullptr) file_->ReleaseDescriptor();
}

void CaptureFiles::PrintSummary(const pb::State& state) const {
  std::string line = absl::StrCat("wrote ", events_, " records to ", file_->path());
  const std::string json = json_ ? json_->Summary() : abandoned_json_;
  if (!json.empty()) absl::StrAppend(&line, " and ", json);
  if (!losses_.empty()) {
    absl::StrAppend(&line, "; lost: ", absl::StrJoin(losses_, ", ", absl::PairFormatter(" ")));
  }
  if (state.has_snapshot()) {
    absl::StrAppend(&line, "; a snapshot for \"", state.snapshot().reason().substr(0, 80), "\"");
  }
  base::Notice(line);
}

}  // namespace gpuscope::runtime
