// Another profiler's JSON, through the importer, the joins and every writer.
#include "fuzz/exercise.h"
#include "tools/import/traces.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  auto traces = gpuscope::import::ParseTraces({data, size});
  if (traces.ok() ? traces->empty() : traces.status().message().empty()) std::abort();
  if (!traces.ok()) return 0;
  for (gpuscope::model::Trace& trace : *traces) gpuscope::testing::Exercise(std::move(trace), size);
  return 0;
}
