#include "tools/import/bytes/unwrap.h"

#define ZLIB_CONST
#include <zlib.h>

#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/text.h"

namespace gpuscope::import {
namespace {

// Guards against decompression bombs. Real traces compress 10 to 50 times, whereas gzip can reach
// 1,000. Output up to kMaxBytesAtAnyRatio is accepted whatever its ratio.
constexpr uint64_t kMaxCompressionRatio = 400;
constexpr uint64_t kMaxBytesAtAnyRatio = uint64_t{128} << 20;
// A browser that downloads a .gz file can compress it a second time.
constexpr int kMaxGzipLayers = 2;

class GzipSource : public ByteSource {
 public:
  // `outer` is the layer around this one, if any.
  GzipSource(Source compressed, const GzipSource* outer)
      : compressed_(std::move(compressed)),
        outermost_(outer == nullptr ? this : outer->outermost_) {
    ready_ = inflateInit2(&stream_, MAX_WBITS + 16) == Z_OK;
  }
  ~GzipSource() override { inflateEnd(&stream_); }

  bool CutShort() const override { return in_member_ || compressed_->CutShort(); }

 private:
  absl::StatusOr<absl::string_view> ReadBlock() override {
    if (!ready_) return absl::ResourceExhaustedError("no memory to unpack it");
    stream_.next_out = reinterpret_cast<Bytef*>(block_);
    stream_.avail_out = sizeof block_;
    while (!ended_ && stream_.avail_out == sizeof block_) {
      if (absl::Status status = Inflate(); !status.ok()) return status;
    }
    const size_t size = sizeof block_ - stream_.avail_out;
    bytes_out_ += size;
    if (bytes_out_ > kMaxBytesAtAnyRatio &&
        bytes_out_ / kMaxCompressionRatio > outermost_->bytes_in_) {
      return absl::ResourceExhaustedError(
          absl::StrCat("it unpacks to over ", kMaxCompressionRatio,
                       " times its size; if it is a trace, gunzip it first"));
    }
    return absl::string_view(block_, size);
  }

  absl::Status Inflate() {
    if (stream_.avail_in == 0 && !output_pending_) {
      const absl::StatusOr<absl::string_view> block = compressed_->Next();
      if (!block.ok()) return block.status();
      stream_.next_in = reinterpret_cast<const Bytef*>(block->data());
      stream_.avail_in = static_cast<uInt>(block->size());
    }
    // A gzip file may hold several members in a row. Like gzip, ignore padding after the last.
    ended_ =
        !output_pending_ && (stream_.avail_in == 0 || (!in_member_ && *stream_.next_in != 0x1F));
    if (ended_) return absl::OkStatus();
    const uInt offered = stream_.avail_in;
    const int result = inflate(&stream_, Z_NO_FLUSH);
    bytes_in_ += offered - stream_.avail_in;
    in_member_ = result != Z_STREAM_END;
    output_pending_ = in_member_ && stream_.avail_out == 0;
    if (!in_member_) inflateReset(&stream_);
    if (result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR) return absl::OkStatus();
    return absl::DataLossError(absl::StrCat(
        "its gzip data is damaged (", stream_.msg == nullptr ? "unreadable" : stream_.msg, ")"));
  }

  const Source compressed_;
  const GzipSource* const outermost_;
  z_stream stream_{};
  bool ready_ = false;
  bool in_member_ = false;
  bool output_pending_ = false;
  bool ended_ = false;
  uint64_t bytes_in_ = 0;
  uint64_t bytes_out_ = 0;
  char block_[256 << 10];
};

void AppendUtf8(uint32_t code, std::string& out) {
  char bytes[base::kMaxUtf8Bytes];
  out.append(bytes, base::EncodeUtf8(code, bytes));
}

class Utf16Source : public ByteSource {
 public:
  Utf16Source(Source wide, bool big_endian) : wide_(std::move(wide)), big_endian_(big_endian) {}

  bool CutShort() const override { return wide_->CutShort(); }

 private:
  absl::StatusOr<absl::string_view> ReadBlock() override {
    for (text_.clear(); text_.empty();) {
      absl::StatusOr<absl::string_view> block = wide_->Next();
      if (!block.ok() || block->empty()) return block;
      for (const char signed_byte : *block) {
        const uint32_t byte = static_cast<unsigned char>(signed_byte);
        if (has_first_byte_)
          AddCodeUnit(big_endian_ ? first_byte_ << 8 | byte : byte << 8 | first_byte_);
        first_byte_ = byte;
        has_first_byte_ = !has_first_byte_;
      }
    }
    return absl::string_view(text_);
  }

  void AddCodeUnit(uint32_t unit) {
    constexpr uint32_t kHigh = 0xD800, kLow = 0xDC00, kReplacement = 0xFFFD;
    const uint32_t half = unit & 0xFC00;
    const uint32_t high = std::exchange(high_surrogate_, half == kHigh ? unit : 0);
    if (high != 0 && half == kLow) {
      return AppendUtf8(0x10000 + ((high - kHigh) << 10) + (unit - kLow), text_);
    }
    if (high != 0) AppendUtf8(kReplacement, text_);
    if (half != kHigh) AppendUtf8(half == kLow ? kReplacement : unit, text_);
  }

  const Source wide_;
  const bool big_endian_;
  std::string text_;
  bool has_first_byte_ = false;
  uint32_t first_byte_ = 0;      // of the current UTF-16 code unit
  uint32_t high_surrogate_ = 0;  // waits for its low surrogate; else 0
};

// Recognises UTF-16 by its byte-order mark, or else by JSON's first two characters, which are
// ASCII. `low` is the offset of a code unit's low byte: 0 for little-endian, 1 for big-endian.
bool IsUtf16(absl::string_view head, size_t low) {
  if (head.size() < 4) return false;
  if (head[low] == '\xFF' && head[1 - low] == '\xFE') return head[2] != 0 || head[3] != 0;
  return absl::StrContains("{[ \t\r\n", head[low]) && head[1 - low] == 0 && head[2 + low] != 0 &&
         head[3 - low] == 0;
}

}  // namespace

absl::StatusOr<Unwrapped> Unwrap(Source source) {
  const GzipSource* gzip = nullptr;
  for (int layers = 0;; ++layers) {
    const absl::StatusOr<absl::string_view> head = source->Peek(4);
    if (!head.ok()) return head.status();
    if (const bool big_endian = IsUtf16(*head, 1); big_endian || IsUtf16(*head, 0)) {
      return Unwrapped{std::make_unique<Utf16Source>(std::move(source), big_endian), true};
    }
    if (!absl::StartsWith(*head, "\x1F\x8B")) return Unwrapped{std::move(source), layers > 0};
    if (layers == kMaxGzipLayers) return absl::InvalidArgumentError("it is gzipped over and over");
    auto inner = std::make_unique<GzipSource>(std::move(source), gzip);
    gzip = inner.get();
    source = std::move(inner);
  }
}

absl::StatusOr<Source> OpenUnwrapped(const std::string& path, Progress& progress) {
  absl::StatusOr<Source> file = OpenFile(path, progress);
  if (!file.ok()) return file.status();
  absl::StatusOr<Unwrapped> plain = Unwrap(*std::move(file));
  if (!plain.ok()) return plain.status();
  return std::move(plain->source);
}

}  // namespace gpuscope::import
