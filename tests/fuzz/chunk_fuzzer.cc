// The contents of a chunk, behind a right checksum, through the decoder, the joins and every
// writer.
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "analysis/summary.h"
#include "base/text.h"
#include "export/chrome.h"
#include "model/load.h"
#include "report/json_report.h"
#include "report/text_report.h"
#include "support/frames.h"

namespace gpuscope {
namespace {

void Exercise(absl::string_view plain) {
  const absl::StatusOr<model::Trace> trace = model::ParseTrace(testing::FrameAround(plain));
  if (!trace.ok()) return;
  analysis::SummaryBuilder builder;
  builder.Add("file", *trace);
  const analysis::Summary summary = std::move(builder).Finish();
  std::string chrome;
  const absl::Status status =
      exporter::WriteChromeTrace({&*trace, 1}, [&](absl::string_view bytes) {
        chrome.append(bytes.data(), bytes.size());
        return absl::OkStatus();
      });
  const std::string text = report::TextReport(summary);
  const bool times_are_positive =
      chrome.find("\"ts\":-") == chrome.npos && chrome.find("\"dur\":-") == chrome.npos;
  if (!status.ok() || !nlohmann::json::accept(chrome) || !times_are_positive ||
      !nlohmann::json::accept(report::JsonReport(summary)) || text.find('\x1B') != text.npos ||
      base::ValidUtf8(text) != text) {
    std::abort();
  }
}

}  // namespace
}  // namespace gpuscope

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  gpuscope::Exercise({data, size});
  return 0;
}
