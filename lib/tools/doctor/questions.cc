#include "tools/doctor/questions.h"

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/model/left_out.h"
#include "core/model/names.h"
#include "tools/doctor/known_work.h"
#include "tools/doctor/trace_checks.h"

namespace gpuscope::doctor {
namespace {

constexpr char kVisibleDevices[] = "CUDA_VISIBLE_DEVICES";

Json Answer(const Probed& probed) {
  if (!probed.status.ok()) return NotAnswered(probed.status.message());
  Json answer = {{"answered", true}};
  answer.update(probed.facts);
  return answer;
}

Json AskAboutExit(const Prober& prober, const std::string& name, const Variables& changes) {
  const absl::StatusOr<model::Trace> trace = prober.Record("exit-while-busy", name, changes);
  if (!trace.ok()) return NotAnswered(trace.status().message());
  const size_t recorded = trace->records.operations.size();
  return {{"answered", true},
          {"delivers_last_kernels", recorded == known_work::kLastKernels},
          {"launched", known_work::kLastKernels},
          {"recorded", recorded},
          {"losses", std::map<std::string, uint64_t>(trace->losses.begin(), trace->losses.end())}};
}

Json AskAboutWholeGraphs(const Prober& prober, int device_count) {
  const absl::StatusOr<model::Trace> trace =
      prober.Record("known-work", "whole-graphs",
                    {{"GPUSCOPE_GRAPHS", "whole"}, {base::kCudaInjectionVariable, prober.library}});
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

Json AskAboutHardwareTracing(const Prober& prober, int device_count) {
  const absl::StatusOr<model::Trace> trace = prober.Record(
      "known-work", "hardware-tracing",
      {{"GPUSCOPE_HARDWARE_TRACE", "1"}, {base::kCudaInjectionVariable, prober.library}});
  if (!trace.ok()) return NotAnswered(trace.status().message());
  Json failed = Json::object();
  for (const Check& check : CheckKnownWork(*trace, device_count)) {
    if (check.result == Result::kFailed) failed[check.name] = check.detail;
  }
  return {{"answered", true},
          {"enabled", trace->state.cupti().hardware_tracing()},
          {"failed_checks", failed}};
}

// Shows the last `shown` devices, last first. It never shows one that the user has hidden.
Json AskAboutDevices(const Prober& prober, int device_count, int shown) {
  if (device_count < 2) return NotAnswered("it takes two devices");
  std::vector<std::string> names;
  if (const char* list = getenv(kVisibleDevices)) names = absl::StrSplit(list, ',');
  for (int index = static_cast<int>(names.size()); index < device_count; ++index)
    names.push_back(std::to_string(index));
  names.resize(device_count);
  std::reverse(names.begin(), names.end());
  names.resize(shown);
  const std::string list = absl::StrJoin(names, ",");
  Json answer = Answer(prober.Run({"device-ids"}, {{kVisibleDevices, list}}));
  answer["cuda_visible_devices"] = list;
  return answer;
}

}  // namespace

Json NotAnswered(absl::string_view reason) {
  return {{"answered", false}, {"reason", std::string(reason)}};
}

void AnswerQuestions(const Prober& prober, int device_count, const absl::Status& blocker,
                     const OnAnswer& on_answer) {
  const auto ask = [&](const char* question, const std::function<Json()>& find_out) {
    on_answer(question, blocker.ok() ? find_out() : NotAnswered(blocker.message()));
  };
  const auto ask_probe = [&](const char* question, const char* task) {
    ask(question, [&] {
      return Answer(prober.Run({task}, {{base::kCudaInjectionVariable, std::nullopt}}));
    });
  };
  ask_probe("virtual_memory_records", "virtual-memory");
  ask_probe("graph_allocation_records", "graph-allocation");
  ask_probe("runtime_launch", "runtime-launch");
  ask_probe("ids_without_api_tracing", "without-api-tracing");
  ask_probe("plain_flush_while_busy", "busy-flush");
  ask_probe("forced_flush", "forced-flush");
  ask("exit_flush", [&] {
    return AskAboutExit(prober, "exit", {{base::kCudaInjectionVariable, std::nullopt}});
  });
  // With the variable taken, the library attaches as it is loaded.
  ask("exit_flush_attached_before_cuda", [&] {
    return AskAboutExit(prober, "exit-attached-before-cuda",
                        {{base::kCudaInjectionVariable, "none"}});
  });
  ask_probe("graph_ids", "graph-ids");
  ask("whole_graph_tracing", [&] { return AskAboutWholeGraphs(prober, device_count); });
  ask("hardware_tracing", [&] { return AskAboutHardwareTracing(prober, device_count); });
  ask("reordered_device_ids", [&] { return AskAboutDevices(prober, device_count, device_count); });
  ask("hidden_device_ids", [&] { return AskAboutDevices(prober, device_count, 1); });
  ask_probe("injection_set_in_process", "injection");
  ask_probe("pageable_upload", "pageable-upload");
}

}  // namespace gpuscope::doctor
