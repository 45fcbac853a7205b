// The metadata of a Kineto file: the members of its outermost object other than "traceEvents".
#pragma once

#include <cstdint>

#include "absl/container/btree_map.h"
#include "absl/strings/string_view.h"
#include "tools/import/missing/diagnostics.h"
#include "trace.pb.h"

namespace gpuscope::import {

struct KinetoHeader {
  // Reads one member of the outermost object, as SplitJson gives it.
  void Read(absl::string_view key, absl::string_view value);

  pb::State state;  // what the file's processes share, and the losses of the whole file
  Diagnostics diagnostics;
  int64_t origin_ns = 0;
  bool written_by_gpuscope = false;
  // Only files that gpuscope wrote have these two maps. Their keys are the pids that events carry.
  absl::btree_map<uint32_t, pb::State> processes;
  absl::btree_map<uint32_t, uint32_t> gpu_owners;  // from a GPU's pid to its process's pid
};

}  // namespace gpuscope::import
