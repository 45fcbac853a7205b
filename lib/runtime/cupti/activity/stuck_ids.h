// Notices a thread whose calls all have one correlation id, as CUPTI 13.0 to 13.2 can leave it when
// some client switches driver calls off. Its work would all be charged to the first of them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/container/flat_hash_set.h"
#include "core/format/records.h"

namespace gpuscope::runtime {

class StuckIds {
 public:
  // Where the rows of one buffer begin.
  struct FirstRows {
    size_t call, operation, sync;
  };

  // Takes such ids out of those rows. Returns how many operations lost theirs.
  uint64_t Remove(format::Records& records, const FirstRows& first);

 private:
  void Find(const format::Records& records, size_t first_call);

  absl::flat_hash_set<uint64_t> ids_;
};

}  // namespace gpuscope::runtime
