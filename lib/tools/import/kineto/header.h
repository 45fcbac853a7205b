// What a Kineto file says beside its events.
#pragma once

#include <cstdint>
#include <string>

#include "absl/container/btree_map.h"
#include "absl/strings/string_view.h"
#include "tools/import/json/fields.h"
#include "trace.pb.h"

namespace gpuscope::import {

struct KinetoHeader {
  // Takes a member of the outermost object, as SplitJson gives it.
  void Read(absl::string_view key, absl::string_view value);

  pb::State state;  // what all its processes share, and the losses of the whole file
  int64_t origin_ns = 0;
  bool is_ours = false;  // gpuscope wrote it
  // Only gpuscope describes each process. By the pid that it has in the file.
  absl::btree_map<uint32_t, pb::State> processes;
  absl::btree_map<uint32_t, uint32_t> owners;  // by a GPU's pid, that of its process
};

}  // namespace gpuscope::import
