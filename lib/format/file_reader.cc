#include "format/file_reader.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "format/decoder.h"
#include "format/frame.h"

namespace gpuscope::format {
namespace {

// Far beyond what recorded times, which never repeat exactly, can be compressed by.
constexpr size_t kMaxExpansion = 1000;
constexpr size_t kExpansionAllowanceBytes = size_t{256} << 20;

// The size of the frame that `rest` starts with, going by its own fields, so that damage to the
// length written before it costs nothing. It may be more than `rest` holds.
std::optional<size_t> FrameSize(absl::string_view rest) {
  constexpr size_t kLongestHeaderBytes = 32;
  constexpr uint32_t kSequenceTag = 2 << 3;
  constexpr uint32_t kChunkTag = 3 << 3 | 2;
  google::protobuf::io::CodedInputStream in(
      reinterpret_cast<const uint8_t*>(rest.data()),
      static_cast<int>(std::min(rest.size(), kLongestHeaderBytes)));
  uint64_t number = 0;
  if (!in.Skip(static_cast<int>(kMagicField.size()))) return std::nullopt;
  if (in.ExpectTag(kSequenceTag) && !in.ReadVarint64(&number)) return std::nullopt;
  if (!in.ExpectTag(kChunkTag) || !in.ReadVarint64(&number)) return std::nullopt;
  if (number > 2 * kMaxChunkBytes) return std::nullopt;
  return static_cast<size_t>(in.CurrentPosition()) + number;
}

absl::Status WhyNoChunks(absl::string_view file, const absl::Status& last_damage) {
  if (file.empty()) return absl::InvalidArgumentError("the file is empty");
  if (absl::StrContains(file, kMagicField)) {
    return absl::DataLossError(absl::StrCat("no intact chunk: ", last_damage.message()));
  }
  if (absl::StartsWith(file, "\x1f\x8b")) {
    return absl::InvalidArgumentError("this is a gzip file, not a gpuscope trace; unpack it first");
  }
  const size_t first = file.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (first != file.npos && (file[first] == '{' || file[first] == '[')) {
    return absl::InvalidArgumentError(
        absl::StrCat("this is JSON, not a gpuscope trace; give the ", kFileSuffix, " file"));
  }
  return absl::InvalidArgumentError("not a gpuscope trace");
}

}  // namespace

absl::StatusOr<ReadSummary> ReadChunks(absl::string_view file,
                                       const std::function<void(Chunk&&)>& visit) {
  ReadSummary summary;
  absl::Status damage = absl::DataLossError("the first frame is cut off");
  bool damage_after_last_chunk = false;
  uint64_t expected_sequence = 0;
  size_t work_bytes = 0;
  for (size_t at = file.find(kMagicField); at != file.npos; at = file.find(kMagicField, at)) {
    const std::optional<size_t> size = FrameSize(file.substr(at));
    if (!size || *size > file.size() - at) {
      ++at;
      continue;
    }
    absl::StatusOr<DecodedFrame> frame = DecodeFrame(file.substr(at, *size), work_bytes);
    work_bytes += *size;
    if (work_bytes > kExpansionAllowanceBytes + kMaxExpansion * file.size()) {
      return absl::ResourceExhaustedError(
          absl::StrCat("it unpacks to over ", kMaxExpansion, " times its size, as no trace does"));
    }
    if (absl::IsUnimplemented(frame.status())) return frame.status();
    damage_after_last_chunk = !frame.ok();
    if (!frame.ok()) {
      damage = frame.status();
      ++at;
      continue;
    }
    at += *size;
    if (frame->sequence < expected_sequence) {
      return absl::InvalidArgumentError("it holds several traces joined; give them separately");
    }
    if (frame->sequence > expected_sequence) ++summary.gaps;
    expected_sequence = frame->sequence + 1;
    ++summary.chunks;
    visit(std::move(frame->chunk));
  }
  if (summary.chunks == 0) return WhyNoChunks(file, damage);
  if (damage_after_last_chunk) ++summary.gaps;
  return summary;
}

}  // namespace gpuscope::format
