#include "core/model/devices.h"

#include <vector>

namespace gpuscope::model {

absl::btree_set<uint32_t> ActiveDevices(const format::Records& records) {
  std::vector<bool> shape_ran(records.shapes.size());
  for (const auto* table : {&records.operations, &records.unfinished}) {
    for (const format::Operation& operation : *table) shape_ran[operation.shape] = true;
  }
  absl::btree_set<uint32_t> devices;
  for (uint32_t id = 0; id < shape_ran.size(); ++id) {
    if (!shape_ran[id]) continue;
    const format::Shape& shape = records.shapes[id];
    devices.insert(shape.device);
    if (shape.direction == pb::COPY_PTOP) {
      devices.insert({shape.source_device, shape.destination_device});
    }
  }
  return devices;
}

}  // namespace gpuscope::model
