// The contents of a chunk, behind a right checksum, through the decoder, the joins and every
// writer.
#include "fuzz/exercise.h"
#include "support/frames.h"
#include "tools/import/native/load.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  auto trace = gpuscope::import::ParseTrace(gpuscope::testing::FrameAround({data, size}));
  if (trace.ok()) gpuscope::testing::Exercise(*std::move(trace), size);
  return 0;
}
