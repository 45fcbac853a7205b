// Reads the parts of an Nsight Systems export that all its processes share: the host, the GPUs and
// the session's start time.
#pragma once

#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tools/import/imported_records.h"
#include "tools/import/nsight/database.h"

namespace gpuscope::import {

class NsightMachine {
 public:
  // A failure shows in the database's status.
  explicit NsightMachine(Database& database);

  // Fills in the state of a process whose rows have been read.
  void Describe(uint32_t pid, ImportedRecords& imported) const;
  int64_t origin_ns() const { return origin_ns_; }

 private:
  pb::State shared_;
  int64_t origin_ns_ = 0;
  absl::flat_hash_map<uint32_t, pb::Device> gpus_;
  // Maps (pid, CUDA ordinal) to a key of `gpus_`. The two numbers can differ, because a process
  // numbers only the GPUs that it can see.
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> gpu_of_ordinal_;
};

}  // namespace gpuscope::import
