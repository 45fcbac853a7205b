#include "tools/analysis/serving/captured_arguments.h"

namespace gpuscope::analysis {

CapturedArguments::CapturedArguments(const model::Trace& trace, absl::string_view key)
    : trace_(trace),
      innermost_(trace.records.captured_arguments.size()),
      path_depth_(trace.records.paths.size()) {
  const format::Records& records = trace.records;
  for (uint32_t id = 1; id < innermost_.size(); ++id) {
    const format::CapturedArgument& argument = records.captured_arguments[id];
    innermost_[id] = records.strings[argument.key] == key ? id : innermost_[argument.previous];
  }
  for (uint32_t id = 1; id < path_depth_.size(); ++id) {
    path_depth_[id] = path_depth_[records.paths[id].parent] + 1;
  }
}

bool CapturedArguments::IsInsideReplay(uint32_t id, size_t operation) const {
  const format::CapturedArgument& argument = trace_.records.captured_arguments[id];
  const int64_t captured =
      path_depth_[trace_.ShapeOf(trace_.records.operations[operation]).capture_path];
  const int64_t beyond_replay = int64_t{path_depth_[trace_.operation_path[operation]]} -
                                path_depth_[trace_.PathOfScope(trace_.ScopeOf(operation))];
  return argument.around_capture == 0 && argument.depth >= captured - beyond_replay;
}

std::vector<format::Argument> CapturedArguments::ValuesOf(uint32_t id) const {
  constexpr size_t kMaxArgumentsOfScope = 64;
  const auto& arguments = trace_.records.captured_arguments;
  std::vector<format::Argument> values;
  for (uint32_t at = id; at != 0 && arguments[at].depth == arguments[id].depth &&
                         values.size() < kMaxArgumentsOfScope;
       at = innermost_[arguments[at].previous]) {
    values.push_back(
        {arguments[at].value, arguments[at].key, static_cast<uint8_t>(arguments[at].type)});
  }
  return values;
}

}  // namespace gpuscope::analysis
