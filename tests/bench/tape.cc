#include "bench/tape.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <stdexcept>

namespace bench {

Tape::Tape(const std::string& path) {
  std::ifstream in(path);
  std::string kind, name;
  uint64_t start_ns = 0, duration_ns = 0;
  uint32_t correlation = 0, lane = 0;
  const auto timed = [&](auto record, CUpti_ActivityKind record_kind) {
    record.kind = record_kind;
    record.start = start_ns;
    record.end = start_ns + duration_ns;
    record.correlationId = correlation;
    return record;
  };
  while (in >> kind >> start_ns >> duration_ns >> correlation >> lane) {
    std::array<int32_t, 8> shape{};
    for (int32_t& number : shape) in >> number;
    std::getline(in >> std::ws, name);
    span_ns_ = std::max(span_ns_, start_ns + duration_ns);
    span_ids_ = std::max(span_ids_, correlation);
    if (kind != "kernel") {
      const bool is_driver = kind == "driver";
      auto call = timed(CUpti_ActivityAPI{},
                        is_driver ? CUPTI_ACTIVITY_KIND_DRIVER : CUPTI_ACTIVITY_KIND_RUNTIME);
      call.threadId = lane;
      call.cbid = feeder::NameCall(
          is_driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API, name);
      records_.emplace_back(call);
      continue;
    }
    auto kernel = timed(CUpti_ActivityKernel10{}, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    kernel.contextId = 1;
    kernel.streamId = lane;
    kernel.name = kernel_names_.insert(name).first->c_str();
    kernel.gridX = shape[0];
    kernel.gridY = shape[1];
    kernel.gridZ = shape[2];
    kernel.blockX = shape[3];
    kernel.blockY = shape[4];
    kernel.blockZ = shape[5];
    kernel.registersPerThread = static_cast<uint16_t>(shape[6]);
    kernel.staticSharedMemory = shape[7];
    records_.emplace_back(kernel);
  }
  if (!in.eof() || records_.empty()) throw std::runtime_error(path + " is not a tape");
}

void Tape::Play(feeder::WhenRefused when_refused) {
  constexpr uint64_t kMostNoiseNs = 128;
  const auto noise_ns = [&] { return turn_ == 0 ? 0 : noise_() % kMostNoiseNs; };
  std::visit(
      [&](auto record) {
        const uint64_t shift_ns = origin_ns_ + turn_ * (span_ns_ + 2 * kMostNoiseNs) + noise_ns();
        record.start += shift_ns;
        record.end += shift_ns + noise_ns();
        record.correlationId += turn_ * span_ids_;
        if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
          ++kernels_;
          kernel_sum_ns_ += record.end - record.start;
        }
        feeder::Append(&record, when_refused);
      },
      records_[position_]);
  if (++position_ < records_.size()) return;
  position_ = 0;
  ++turn_;
}

}  // namespace bench
