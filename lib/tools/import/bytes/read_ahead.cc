#include "tools/import/bytes/read_ahead.h"

#include <future>
#include <string>
#include <utility>

namespace gpuscope::import {
namespace {

class ReadAheadSource : public ByteSource {
 public:
  explicit ReadAheadSource(Source source) : source_(std::move(source)) { Begin(); }

  bool CutShort() const override { return !filling_.valid() && source_->CutShort(); }

 private:
  // With no thread to be had, it runs when its result is asked for.
  void Begin() {
    filling_ = std::async(std::launch::async | std::launch::deferred, [this] { return Fill(); });
  }

  absl::Status Fill() {
    constexpr size_t kBatchBytes = size_t{1} << 20;  // many times the cost of starting a thread
    for (next_.clear(); next_.size() < kBatchBytes;) {
      const absl::StatusOr<absl::string_view> block = source_->Next();
      if (!block.ok() || block->empty()) return block.status();
      next_.append(block->data(), block->size());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<absl::string_view> Produce() override {
    if (!filling_.valid()) return absl::string_view();
    if (absl::Status status = filling_.get(); !status.ok()) return status;
    std::swap(current_, next_);
    if (!current_.empty()) Begin();
    return absl::string_view(current_);
  }

  // While `filling_` is valid, `source_` and `next_` are that thread's.
  const Source source_;
  std::string current_, next_;
  std::future<absl::Status> filling_;  // last, so that it is waited for first
};

}  // namespace

Source ReadAhead(Source source) { return std::make_unique<ReadAheadSource>(std::move(source)); }

}  // namespace gpuscope::import
