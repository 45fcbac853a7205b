// The framing of a trace file, and the search for the next frame after damage.
#include <cstdlib>

#include "core/format/file_reader.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  uint64_t visited = 0;
  const auto summary = gpuscope::format::ReadChunks({data, size}, [&](auto&&) { ++visited; });
  if (summary.ok() ? summary->chunks != visited : summary.status().message().empty()) std::abort();
  return 0;
}
