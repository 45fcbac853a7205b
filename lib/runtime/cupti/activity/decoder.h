// Turns CUPTI's activity records into rows, on the flusher thread.
#pragma once

#include <cstdint>
#include <vector>

#include "core/events/batch.h"
#include "core/events/graph_scopes.h"
#include "runtime/cupti/activity/buffers.h"
#include "runtime/cupti/activity/gpu_inventory.h"
#include "runtime/cupti/activity/recent_kernels.h"
#include "runtime/cupti/activity/stuck_ids.h"
#include "runtime/cupti/call_table.h"
#include "runtime/cupti/library.h"

namespace gpuscope::runtime {

// Reads each record through its CUPTI 12.1 layout, which later versions only extend.
class ActivityDecoder {
 public:
  ActivityDecoder(const CuptiLibrary& cupti, const CallTable& calls, size_t max_name_bytes,
                  events::GraphScopes& graph_scopes, GpuInventory& inventory, events::Batch& batch)
      : cupti_(cupti),
        calls_(calls),
        max_name_bytes_(max_name_bytes),
        graph_scopes_(graph_scopes),
        inventory_(inventory),
        batch_(batch) {}

  // How far a buffer has been decoded.
  struct Position {
    CUpti_Activity* record = nullptr;
    bool at_end = false;
  };
  // Goes on from `position`. Kernels' names lie outside the buffer and can be of any size, so it
  // stops early once the batch has `max_text_bytes` of text.
  void Decode(const ReturnedBuffer& buffer, size_t max_text_bytes, Position& position);

 private:
  void DecodeRecord(const CUpti_Activity& record);
  void DecodeKernel(const CUpti_ActivityKernel9& kernel);
  void DecodeCopy(const CUpti_ActivityMemcpy5& copy);
  void DecodePeerCopy(const CUpti_ActivityMemcpyPtoP4& copy);
  void DecodeMemset(const CUpti_ActivityMemset4& fill);
  void DecodeGraph(const CUpti_ActivityGraphTrace& graph);
  void DecodeCall(const CUpti_ActivityAPI& call, pb::CallDomain domain);
  void DecodeInternalLaunch(const CUpti_ActivityAPI& call);
  void DecodeSync(const CUpti_ActivitySynchronization& sync);
  void DecodeEventRecord(const CUpti_ActivityCudaEvent& event);
  void DecodeMemory(const CUpti_ActivityMemory3& memory);
  void DecodeOverhead(const CUpti_ActivityOverhead& overhead);
  void DecodeDevice(const CUpti_ActivityDevice4& device);
  void DecodeContext(const CUpti_ActivityContext& context);
  void DecodeStream(const CUpti_ActivityStream& stream);

  template <class Record>
  void AddOperation(const Record& record, format::Shape& shape, uint32_t correlation);
  bool ReadTimes(uint64_t start, uint64_t end, format::Interval& out);
  bool ReadTimesOrCountInvalid(uint64_t start, uint64_t end, format::Interval& out);
  uint32_t CallName(pb::CallDomain domain, uint32_t id);

  const CuptiLibrary& cupti_;
  const CallTable& calls_;
  const size_t max_name_bytes_;
  events::GraphScopes& graph_scopes_;
  GpuInventory& inventory_;
  events::Batch& batch_;

  // What is known so far of the buffer that is being decoded.
  struct BufferState {
    bool forced = false;
    int64_t first_ns = format::kMaxTimeNs;
    int64_t last_ns = 0;
    uint64_t invalid_times = 0;
    uint64_t cut_names = 0;
  } buffer_state_;
  // String ids in the batch, indexed like a CallTable.
  std::array<std::vector<uint32_t>, 2> call_names_;
  RecentKernels recent_kernels_;
  StuckIds stuck_ids_;
};

}  // namespace gpuscope::runtime
