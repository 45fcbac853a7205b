#include "model/stacks.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"

namespace gpuscope::model {
namespace {

bool IsPlumbing(const format::Records& records, const format::Stack& frame) {
  constexpr absl::string_view kModules[] = {"libcuda.so", "libcudart.so", "libcupti.so",
                                            "libgpuscope.so"};
  const absl::string_view module = base::BaseName(records.strings[frame.module]);
  return absl::c_any_of(kModules, [&](auto start) { return absl::StartsWith(module, start); });
}

}  // namespace

uint32_t BlamedFrame(const format::Records& records, uint32_t stack) {
  while (stack != 0 && IsPlumbing(records, records.stacks[stack])) {
    stack = records.stacks[stack].caller;
  }
  return stack;
}

std::vector<SourceLine> BlamedLines(const format::Records& records, uint32_t stack) {
  const auto text = [&](uint32_t id) { return std::string(records.strings[id]); };
  std::vector<SourceLine> lines;
  for (uint32_t id = BlamedFrame(records, stack); id != 0; id = records.stacks[id].caller) {
    const format::Stack& frame = records.stacks[id];
    lines.push_back(
        {text(frame.function), text(frame.file), frame.line, text(frame.module), frame.offset});
  }
  return lines;
}

std::string PlaceName(const SourceLine& place) {
  const std::string where =
      place.file.empty()
          ? absl::StrCat(base::BaseName(place.module), "+0x", absl::Hex(place.offset))
          : absl::StrCat(base::BaseName(place.file), ":", place.line);
  return place.function.empty() ? where : absl::StrCat(place.function, " at ", where);
}

}  // namespace gpuscope::model
