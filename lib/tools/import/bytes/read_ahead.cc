#include "tools/import/bytes/read_ahead.h"

#include <future>
#include <string>
#include <utility>

namespace gpuscope::import {
namespace {

class ReadAheadSource : public ByteSource {
 public:
  explicit ReadAheadSource(Source source) : source_(std::move(source)) { StartFill(); }

  bool CutShort() const override { return !filling_.valid() && source_->CutShort(); }

 private:
  // If no thread can be started, std::async defers Fill until its result is requested.
  void StartFill() {
    filling_ = std::async(std::launch::async | std::launch::deferred, [this] { return Fill(); });
  }

  absl::Status Fill() {
    constexpr size_t kBatchBytes = size_t{1} << 20;  // outweighs starting a thread
    for (next_.clear(); next_.size() < kBatchBytes;) {
      const absl::StatusOr<absl::string_view> block = source_->Next();
      if (!block.ok() || block->empty()) return block.status();
      next_.append(block->data(), block->size());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<absl::string_view> ReadBlock() override {
    if (!filling_.valid()) return absl::string_view();
    if (absl::Status status = filling_.get(); !status.ok()) return status;
    std::swap(current_, next_);
    if (!current_.empty()) StartFill();
    return absl::string_view(current_);
  }

  // While `filling_` is valid, only the thread that runs Fill may use `source_` and `next_`.
  const Source source_;
  std::string current_, next_;
  std::future<absl::Status> filling_;  // last, so that its destructor waits for Fill first
};

}  // namespace

Source ReadAhead(Source source) { return std::make_unique<ReadAheadSource>(std::move(source)); }

}  // namespace gpuscope::import
