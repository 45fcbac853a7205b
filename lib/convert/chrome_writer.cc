#include <utility>
#include <vector>

#include "convert/writer.h"
#include "export/chrome.h"

namespace gpuscope::convert {
namespace {

class ChromeFile : public Writer {
 public:
  explicit ChromeFile(exporter::Sink sink) : sink_(std::move(sink)) {}

  absl::Status Add(const Origin& origin, model::Trace trace) override {
    traces_.push_back(std::move(trace));
    offsets_.push_back(origin.offset);
    return absl::OkStatus();
  }
  absl::Status Finish() override { return exporter::WriteChromeTrace(traces_, sink_, offsets_); }

 private:
  const exporter::Sink sink_;
  std::vector<model::Trace> traces_;
  std::vector<model::ClockOffset> offsets_;
};

}  // namespace

std::unique_ptr<Writer> ChromeWriter(exporter::Sink sink) {
  return std::make_unique<ChromeFile>(std::move(sink));
}

}  // namespace gpuscope::convert
