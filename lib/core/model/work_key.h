// Tells which operations do the same work, and so should take the same time: those with one kernel
// and grid, copies of one size and direction, or replays of one graph that is traced whole.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/hash/hash.h"
#include "core/format/records.h"

namespace gpuscope::model {

// A key does not depend on the ids of `records`, but differs from one process to the next.
inline std::vector<uint64_t> WorkKeysOfShapes(const format::Records& records) {
  std::vector<uint64_t> keys(records.shapes.size());
  for (uint32_t id = 0; id < keys.size(); ++id) {
    const format::Shape& shape = records.shapes[id];
    keys[id] = absl::HashOf(records.strings[shape.name], shape.kind, shape.direction, shape.device,
                            shape.bytes, shape.grid[0], shape.grid[1], shape.grid[2]);
  }
  return keys;
}

inline uint64_t WorkKey(const format::Records& records, const std::vector<uint64_t>& keys_of_shapes,
                        const format::Operation& operation) {
  const bool is_graph = records.shapes[operation.shape].kind == pb::OPERATION_GRAPH;
  return keys_of_shapes[operation.shape] + (is_graph ? operation.graph : 0);
}

}  // namespace gpuscope::model
