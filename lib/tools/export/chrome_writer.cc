// Collects the traces of an export, and writes them as one Chrome JSON file.
#include <utility>
#include <vector>

#include "core/chrome/writer.h"
#include "tools/export/writer.h"

namespace gpuscope::exporter {
namespace {

class ChromeFile : public Writer {
 public:
  explicit ChromeFile(chrome::Sink sink) : sink_(std::move(sink)) {}

  absl::Status Add(const Origin& origin, model::Trace trace) override {
    traces_.push_back(std::move(trace));
    offsets_.push_back(origin.offset);
    return absl::OkStatus();
  }
  absl::Status Finish() override { return chrome::WriteChromeTrace(traces_, sink_, offsets_); }

 private:
  const chrome::Sink sink_;
  std::vector<model::Trace> traces_;
  std::vector<collectives::ClockOffset> offsets_;
};

}  // namespace

std::unique_ptr<Writer> ChromeWriter(chrome::Sink sink) {
  return std::make_unique<ChromeFile>(std::move(sink));
}

}  // namespace gpuscope::exporter
