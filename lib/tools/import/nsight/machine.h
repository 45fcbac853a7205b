// What an Nsight Systems export says of the machine and the session, which its processes share.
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
  void Describe(uint32_t pid, ImportedRecords& draft) const;
  int64_t origin_ns() const { return origin_ns_; }

 private:
  pb::State shared_;
  int64_t origin_ns_ = 0;
  absl::flat_hash_map<uint32_t, pb::Device> gpus_;
  // A process numbers the GPUs that it can see, which need not be all of the machine's.
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> gpu_of_ordinal_;  // and pid
};

}  // namespace gpuscope::import
