// The trace times up to which the flusher has read every host event and every CUPTI record.
#pragma once

#include <cstdint>

namespace gpuscope::runtime {

struct Watermarks {
  int64_t until_ns;    // all host events before this are in the batch, or an earlier one
  int64_t settled_ns;  // likewise all CUPTI records of the calls made before this
  bool last;           // the process is ending
};

}  // namespace gpuscope::runtime
