#include "tools/analysis/steps/launches.h"

#include <algorithm>
#include <functional>
#include <string_view>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "core/base/tally.h"
#include "core/model/call_classifier.h"
#include "core/model/left_out.h"
#include "core/model/sorting.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;

void AddToLaunch(const format::Operation& operation, const format::Shape& shape, uint64_t name_hash,
                 Launch& launch) {
  base::Accumulate(launch.gpu_ns, operation.duration_ns);
  // Graphs that were traced whole have no names, and differ only in their ids.
  launch.content +=
      shape.kind == pb::OPERATION_GRAPH ? name_hash * (operation.graph + 1) : name_hash;
  launch.runs_kernels |= model::RunsKernels(shape);
  launch.is_graph |= shape.kind == pb::OPERATION_GRAPH || operation.graph != 0;
  if (shape.kind == pb::OPERATION_MEMCPY && shape.direction == pb::COPY_DTOH) {
    launch.downloads = true;
    launch.downloads_to_pageable |= shape.destination_kind == pb::MEMORY_PAGEABLE;
  }
}

}  // namespace

bool LacksLaunchCalls(const model::Trace& trace) {
  return static_cast<size_t>(absl::c_count(trace.operation_call, kNoRow)) * 10 >
         trace.operation_call.size() * 9;
}

std::vector<uint64_t> NameHashesOfShapes(const format::Records& records) {
  const std::hash<std::string_view> hash;
  std::vector<uint64_t> of_names(records.strings.size());
  std::vector<uint64_t> hashes(records.shapes.size());
  for (uint32_t id = 0; id < hashes.size(); ++id) {
    const format::Shape& shape = records.shapes[id];
    if (shape.kind != pb::OPERATION_KERNEL) {
      hashes[id] = hash(absl::StrCat(int{shape.kind}, " ", int{shape.direction}));
      continue;
    }
    const absl::string_view name = records.strings[shape.name];
    if (of_names[shape.name] == 0) of_names[shape.name] = hash({name.data(), name.size()});
    hashes[id] = of_names[shape.name];
  }
  return hashes;
}

Launches ListLaunches(const model::Trace& trace) {
  const format::Records& records = trace.records;
  const std::vector<uint64_t> name_hashes = NameHashesOfShapes(records);
  const bool lacks_calls = LacksLaunchCalls(trace);
  model::CallClassifier classifier(records);
  std::vector<uint32_t> of_call(records.calls.size(), kNoRow);
  Launches launches;
  launches.reserve(records.operations.size());
  for (size_t row = 0; row < records.operations.size(); ++row) {
    const format::Operation& operation = records.operations[row];
    const uint32_t call = trace.operation_call[row];
    auto position = static_cast<uint32_t>(launches.size());
    if (lacks_calls) {
      const bool continues = row > 0 && operation.correlation != 0 &&
                             operation.correlation == records.operations[row - 1].correlation;
      if (continues) {
        launches[--position].is_graph = true;
      } else {
        launches.emplace_back().time_ns = operation.start_ns;
      }
    } else if (call == kNoRow) {
      continue;
    } else if (of_call[call] != kNoRow) {
      position = of_call[call];
    } else {
      of_call[call] = position;
      Launch& launch = launches.emplace_back();
      launch.time_ns = records.calls[call].start_ns;
      launch.call = call;
      launch.is_graph =
          classifier.Classify(records.calls[call]).role == cuda_api::CallRole::kLaunchGraph;
    }
    AddToLaunch(operation, trace.ShapeOf(operation), name_hashes[operation.shape],
                launches[position]);
  }
  model::SortRows(launches, [](const Launch& a, const Launch& b) { return a.time_ns < b.time_ns; });
  return launches;
}

size_t CountLoadingLaunches(const model::Trace& trace, const Launches& launches) {
  const auto first = absl::c_find_if(
      launches, [](const Launch& launch) { return launch.runs_kernels || launch.downloads; });
  if (first == launches.end()) return 0;
  model::CallClassifier classifier(trace.records);
  const bool allocates = absl::c_any_of(trace.records.calls, [&](const format::Call& call) {
    return call.start_ns < first->time_ns &&
           classifier.Classify(call).role == cuda_api::CallRole::kAllocate;
  });
  return allocates ? static_cast<size_t>(first - launches.begin()) : 0;
}

bool HasInnerLoop(absl::Span<const Launch> launches) {
  return absl::c_any_of(launches, [](const Launch& launch) { return launch.is_graph; }) ||
         RepeatsItself(launches);
}

// In a loop, most runs of three launches have been seen before.
bool RepeatsItself(absl::Span<const Launch> launches) {
  constexpr size_t kMinLaunches = 8;
  if (launches.size() < kMinLaunches) return false;
  absl::flat_hash_set<uint64_t> triples;
  for (size_t i = 2; i < launches.size(); ++i) {
    triples.insert(launches[i].content + 3 * launches[i - 1].content + 7 * launches[i - 2].content);
  }
  return triples.size() * 5 < launches.size() * 3;
}

void LaunchedWork::Amount::Add(const Amount& more) {
  launches += more.launches;
  base::Accumulate(gpu_ns, more.gpu_ns);
}

LaunchedWork::LaunchedWork(const Launches& launches)
    : launches_(launches), gpu_before_ns_(launches.size() + 1) {
  for (size_t i = 0; i < launches.size(); ++i) {
    gpu_before_ns_[i + 1] = gpu_before_ns_[i];
    base::Accumulate(gpu_before_ns_[i + 1], launches[i].gpu_ns);
  }
}

LaunchedWork::Amount LaunchedWork::During(const format::Interval& time) const {
  const size_t first = CountBefore(time.start_ns);
  const size_t end = CountBefore(time.end_ns());
  return {static_cast<int64_t>(end - first), gpu_before_ns_[end] - gpu_before_ns_[first]};
}

bool LaunchedWork::IsMost(const Amount& amount) const {
  return amount.gpu_ns > gpu_before_ns_.back() / 2 ||
         static_cast<size_t>(amount.launches) > launches_.size() / 2;
}

size_t LaunchedWork::CountBefore(int64_t time_ns) const {
  return absl::c_partition_point(launches_,
                                 [&](const Launch& launch) { return launch.time_ns < time_ns; }) -
         launches_.begin();
}

}  // namespace gpuscope::analysis
