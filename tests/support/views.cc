#include "support/views.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "absl/algorithm/container.h"
#include "absl/base/casts.h"
#include "absl/strings/str_cat.h"
#include "core/model/names.h"
#include "tools/report/kernel_names.h"

namespace gpuscope::testing {
namespace {

using absl::StrCat;
using nlohmann::json;

std::vector<std::string> WorkInTrace(const model::Trace& trace) {
  const char* const kinds[] = {"kernel", "memcpy", "memset"};
  const char* const syncs[] = {"unknown", "event", "wait_event", "stream", "context"};
  std::vector<std::string> work;
  for (const format::Operation& operation : trace.records.operations) {
    const format::Shape& shape = trace.ShapeOf(operation);
    work.push_back(StrCat(kinds[shape.kind], " ", trace.records.strings[shape.name], " device ",
                          shape.device, " stream ", shape.stream, " id ",
                          static_cast<uint32_t>(operation.correlation), " bytes ", shape.bytes,
                          " graph ", operation.graph, " at ", operation.start_ns, "-",
                          operation.end_ns()));
  }
  for (const model::Wait& wait : trace.waits) {
    work.push_back(StrCat("sync ", syncs[wait.sync.kind], " id ",
                          static_cast<uint32_t>(wait.sync.correlation)));
  }
  absl::c_sort(work);
  return work;
}

std::vector<std::string> WorkInLog(const std::vector<json>& log) {
  std::vector<std::string> work;
  for (const json& line : log) {
    const auto number = [&](const char* key) { return line.value(key, uint64_t{0}); };
    const std::string kind = line.at("kind");
    if (kind == "kernel" || kind == "memcpy" || kind == "memset") {
      work.push_back(StrCat(kind, " ", kind == "kernel" ? line.value("name", "") : "", " device ",
                            number("device"), " stream ", number("stream"), " id ",
                            number("correlation"), " bytes ", number("bytes"), " graph ",
                            number("graph_id"), " at ", number("start_ns"), "-", number("end_ns")));
    } else if (kind == "sync") {
      work.push_back(StrCat("sync ", line.value("type", ""), " id ", number("correlation")));
    }
  }
  absl::c_sort(work);
  return work;
}

}  // namespace

Counts ScopeCounts(const model::Trace& trace) {
  std::map<uint32_t, int> by_path;
  for (const uint32_t path : trace.scope_path) ++by_path[path];
  Counts counts;
  for (const auto& [path, count] : by_path) counts[model::PathName(trace.records, path)] += count;
  return counts;
}

Counts OperationCounts(const model::Trace& trace) {
  std::map<std::pair<uint32_t, uint32_t>, int> by_path_and_shape;
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    ++by_path_and_shape[{trace.operation_path[row], trace.records.operations[row].shape}];
  }
  Counts counts;
  for (const auto& [key, count] : by_path_and_shape) {
    const format::Shape& shape = trace.records.shapes[key.second];
    std::string name = model::OperationName(trace.records, shape);
    if (shape.kind == pb::OPERATION_KERNEL) name = report::BriefKernelName(name);
    counts[StrCat(model::PathName(trace.records, key.first), ": ", name)] += count;
  }
  return counts;
}

const format::Scope& ScopeAt(const model::Trace& trace, const std::string& path) {
  for (size_t row = 0; row < trace.scope_path.size(); ++row) {
    if (model::PathName(trace.records, trace.scope_path[row]) == path)
      return trace.records.scopes[row];
  }
  throw std::runtime_error("no scope " + path.substr(0, 200));
}

std::vector<std::string> ArgumentsOf(const model::Trace& trace, const format::Scope& scope) {
  const format::StringTable& strings = trace.records.strings;
  std::vector<std::string> arguments;
  for (uint32_t i = 0; i < scope.argument_count; ++i) {
    const auto [value, key, type] = trace.records.arguments[scope.first_argument + i];
    arguments.push_back(StrCat(strings[key], "=",
                               type == pb::ARGUMENT_TEXT
                                   ? StrCat("\"", strings[static_cast<uint32_t>(value)], "\"")
                               : type == pb::ARGUMENT_DOUBLE ? StrCat(absl::bit_cast<double>(value))
                               : type == pb::ARGUMENT_INT    ? StrCat(static_cast<int64_t>(value))
                                                             : StrCat(value)));
  }
  return arguments;
}

const json& RowWhere(const json& list, const std::string& key, const json& value) {
  for (const json& row : list) {
    if (row.contains(key) && row[key] == value) return row;
  }
  throw std::runtime_error(
      StrCat("no ", key, " ", value.dump(), " in ", list.dump().substr(0, 2000)));
}

std::vector<json> EventsIn(const json& chrome, const std::string& category) {
  std::vector<json> events;
  for (const json& event : chrome.at("traceEvents")) {
    if (event.value("cat", "") == category) events.push_back(event);
  }
  return events;
}

void ExpectSameWorkAsLog(const model::Trace& trace, const std::vector<json>& log) {
  const std::vector<std::string> traced = WorkInTrace(trace);
  const std::vector<std::string> logged = WorkInLog(log);
  std::vector<std::string> missing;
  std::vector<std::string> invented;
  absl::c_set_difference(logged, traced, std::back_inserter(missing));
  absl::c_set_difference(traced, logged, std::back_inserter(invented));
  EXPECT_FALSE(logged.empty());
  EXPECT_THAT(missing, ::testing::IsEmpty());
  EXPECT_THAT(invented, ::testing::IsEmpty());
  EXPECT_EQ(absl::c_count(trace.operation_call, model::kNoRow), 0) << "operations with no launch";
  EXPECT_THAT(trace.losses, ::testing::IsEmpty());
}

}  // namespace gpuscope::testing
