// How far the flusher has read.
#pragma once

#include <cstdint>

namespace gpuscope::runtime {

struct Watermarks {
  int64_t until_ns;    // all host events before this are in the batch, or an earlier one
  int64_t settled_ns;  // likewise all that CUPTI has to say of calls made before this
  bool last;           // the process is ending
};

}  // namespace gpuscope::runtime
