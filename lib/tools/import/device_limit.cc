#include "tools/import/device_limit.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"

namespace gpuscope::import {

absl::Status TooManyDevices() {
  return absl::ResourceExhaustedError(
      absl::StrCat("it is over the limit of ", kMaxDevices, " devices"));
}

absl::Status CheckDeviceCount(const pb::State& state, const format::Records& records) {
  absl::flat_hash_set<uint32_t> devices;
  for (const pb::Device& device : state.devices()) devices.insert(device.index());
  for (uint32_t id = 1; id < records.shapes.size(); ++id) devices.insert(records.shapes[id].device);
  return devices.size() > kMaxDevices ? TooManyDevices() : absl::OkStatus();
}

}  // namespace gpuscope::import
