#include "tools/doctor/questions.h"

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/injection.h"
#include "core/model/left_out.h"
#include "core/model/names.h"
#include "tools/doctor/known_work.h"
#include "tools/doctor/trace_checks.h"

namespace gpuscope::doctor {
namespace {

constexpr char kVisibleDevices[] = "CUDA_VISIBLE_DEVICES";

Json AnswerFrom(const ProbeResult& result) {
  if (!result.status.ok()) return NotAnswered(result.status.message());
  Json answer = {{"answered", true}};
  answer.update(result.facts);
  return answer;
}

Json AskAboutExit(const ProbeRunner& runner, const std::string& name,
                  const EnvironmentChanges& changes) {
  const absl::StatusOr<model::Trace> trace = runner.Record("exit-while-busy", name, changes);
  if (!trace.ok()) return NotAnswered(trace.status().message());
  const size_t recorded = trace->records.operations.size();
  return {{"answered", true},
          {"delivers_last_kernels", recorded == known_work::kLastKernels},
          {"launched", known_work::kLastKernels},
          {"recorded", recorded},
          {"losses", std::map<std::string, uint64_t>(trace->losses.begin(), trace->losses.end())}};
}

Json AskAboutWholeGraphs(const ProbeRunner& runner, int device_count) {
  const absl::StatusOr<model::Trace> trace =
      runner.Record("known-work", "whole-graphs",
                    {{"GPUSCOPE_GRAPHS", "whole"}, {base::kCudaInjectionVariable, runner.library}});
  if (!trace.ok()) return NotAnswered(trace.status().message());
  int replays = 0;
  int under_their_scope = 0;
  int nodes = 0;
  for (size_t row = 0; row < trace->records.operations.size(); ++row) {
    const format::Operation& operation = trace->records.operations[row];
    if (trace->ShapeOf(operation).kind != pb::OPERATION_GRAPH) {
      nodes += operation.graph != 0 ? 1 : 0;
      continue;
    }
    ++replays;
    if (absl::EndsWith(model::PathName(trace->records, trace->operation_path[row]), "/graph"))
      ++under_their_scope;
  }
  const int launched = device_count * known_work::kGraphReplays;
  return {{"answered", true},
          {"enabled", model::LeftOut(trace->state, base::Detail::kGraphNodes)},
          {"works", replays == launched && under_their_scope == launched && nodes == 0},
          {"launched", launched},
          {"replay_records", replays},
          {"under_their_scope", under_their_scope},
          {"node_records", nodes}};
}

Json AskAboutHardwareTracing(const ProbeRunner& runner, int device_count) {
  const absl::StatusOr<model::Trace> trace = runner.Record(
      "known-work", "hardware-tracing",
      {{"GPUSCOPE_HARDWARE_TRACE", "1"}, {base::kCudaInjectionVariable, runner.library}});
  if (!trace.ok()) return NotAnswered(trace.status().message());
  Json failed = Json::object();
  for (const Check& check : CheckKnownWork(*trace, device_count)) {
    if (check.result == Result::kFailed) failed[check.name] = check.detail;
  }
  return {{"answered", true},
          {"enabled", trace->state.cupti().hardware_tracing()},
          {"failed_checks", failed}};
}

// Sets CUDA_VISIBLE_DEVICES to the last `shown` devices, in reverse order. A device that the user
// has hidden stays hidden.
Json AskAboutDevices(const ProbeRunner& runner, int device_count, int shown) {
  if (device_count < 2) return NotAnswered("it takes two devices");
  std::vector<std::string> names;
  if (const char* list = getenv(kVisibleDevices)) names = absl::StrSplit(list, ',');
  for (int index = static_cast<int>(names.size()); index < device_count; ++index)
    names.push_back(std::to_string(index));
  names.resize(device_count);
  std::reverse(names.begin(), names.end());
  names.resize(shown);
  const std::string list = absl::StrJoin(names, ",");
  Json answer = AnswerFrom(runner.Run({"device-ids"}, {{kVisibleDevices, list}}));
  answer["cuda_visible_devices"] = list;
  return answer;
}

}  // namespace

Json NotAnswered(absl::string_view reason) {
  return {{"answered", false}, {"reason", std::string(reason)}};
}

void AnswerQuestions(const ProbeRunner& runner, int device_count, const absl::Status& blocker,
                     const OnAnswer& on_answer) {
  const auto ask = [&](const char* question, const std::function<Json()>& run_experiment) {
    on_answer(question, blocker.ok() ? run_experiment() : NotAnswered(blocker.message()));
  };
  const auto ask_probe = [&](const char* question, const char* task) {
    ask(question, [&] {
      return AnswerFrom(runner.Run({task}, {{base::kCudaInjectionVariable, std::nullopt}}));
    });
  };
  ask_probe("virtual_memory_records", "virtual-memory");
  ask_probe("graph_allocation_records", "graph-allocation");
  ask_probe("runtime_launch", "runtime-launch");
  ask_probe("ids_without_api_tracing", "without-api-tracing");
  ask_probe("plain_flush_while_busy", "busy-flush");
  ask_probe("forced_flush", "forced-flush");
  ask("exit_flush", [&] {
    return AskAboutExit(runner, "exit", {{base::kCudaInjectionVariable, std::nullopt}});
  });
  // If the injection variable names something else, the library attaches to CUPTI as it is loaded.
  ask("exit_flush_attached_before_cuda", [&] {
    return AskAboutExit(runner, "exit-attached-before-cuda",
                        {{base::kCudaInjectionVariable, "none"}});
  });
  ask_probe("graph_ids", "graph-ids");
  ask("whole_graph_tracing", [&] { return AskAboutWholeGraphs(runner, device_count); });
  ask("hardware_tracing", [&] { return AskAboutHardwareTracing(runner, device_count); });
  ask("reordered_device_ids", [&] { return AskAboutDevices(runner, device_count, device_count); });
  ask("hidden_device_ids", [&] { return AskAboutDevices(runner, device_count, 1); });
  ask_probe("injection_set_in_process", "injection");
  ask_probe("pageable_upload", "pageable-upload");
}

}  // namespace gpuscope::doctor
