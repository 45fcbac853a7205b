// The devices, contexts and streams that CUPTI has reported. CUPTI reports each only once, but
// every chunk must be readable alone, so they are kept here and restated in each.
#pragma once

#include <cstdint>
#include <utility>

#include "absl/container/btree_map.h"
#include "core/format/records.h"
#include "runtime/cupti/device_set.h"

namespace gpuscope::runtime {

class GpuInventory {
 public:
  void AddDevice(pb::Device device) { devices_[device.index()] = std::move(device); }
  void AddContext(const pb::Context& context);
  void AddStream(const format::Stream& stream);

  // Adds the devices and contexts to `state`, and to `records` the streams that they use.
  void Restate(pb::State& state, format::Records& records);

  DeviceSet devices_with_context() const { return devices_with_context_; }

 private:
  DeviceSet devices_with_context_ = 0;
  absl::btree_map<uint32_t, pb::Device> devices_;
  absl::btree_map<uint32_t, pb::Context> contexts_;
  absl::btree_map<std::pair<uint32_t, uint32_t>, format::Stream> streams_;  // by stream, context
};

}  // namespace gpuscope::runtime
