#include "tools/export/labels.h"

#include "absl/strings/str_replace.h"
#include "core/base/text.h"
#include "core/model/names.h"
#include "core/model/stacks.h"

namespace gpuscope::exporter {

std::string PortableText(absl::string_view text) {
  return absl::StrReplaceAll(base::ValidUtf8(text), {{{"\0", 1}, "\xEF\xBF\xBD"}});
}

Labels::Labels(const format::Records& records)
    : records_(records),
      kernels_(records.strings.size()),
      copies_(records.shapes.size()),
      sources_(records.stacks.size()) {}

const std::string& Labels::Operation(uint32_t shape_id) {
  const format::Shape& shape = records_.shapes[shape_id];
  std::optional<std::string>& name =
      shape.kind == pb::OPERATION_KERNEL ? kernels_[shape.name] : copies_[shape_id];
  if (!name) name = model::OperationName(records_, shape);
  return *name;
}

const std::string& Labels::Source(uint32_t stack) {
  std::optional<std::string>& source = sources_[stack];
  if (!source) {
    const std::vector<model::SourceLine> lines = model::BlamedLines(records_, stack);
    source = model::FirstPlaceName(lines);
  }
  return *source;
}

}  // namespace gpuscope::exporter
