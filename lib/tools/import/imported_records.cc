#include "tools/import/imported_records.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/strings/str_cat.h"
#include "core/model/times.h"
#include "tools/import/device_limit.h"
#include "tools/import/path_limits.h"
#include "tools/import/scope_names.h"

namespace gpuscope::import {
namespace {

// Neither PyTorch nor Nsight Systems lists the contexts, so they are derived from the operations.
// Only devices that ran an operation are kept.
void DescribeDevices(const format::Records& records, pb::State& state) {
  absl::btree_map<uint32_t, uint32_t> contexts;
  absl::btree_map<uint32_t, pb::Device> devices;
  std::vector<bool> seen(records.shapes.size());
  for (const format::Operation& operation : records.operations) {
    if (seen[operation.shape]) continue;
    seen[operation.shape] = true;
    const format::Shape& shape = records.shapes[operation.shape];
    contexts.try_emplace(shape.context, shape.device);
    devices[shape.device].set_index(shape.device);
  }
  for (const pb::Device& device : state.devices()) {
    if (const auto used = devices.find(device.index()); used != devices.end()) {
      used->second = device;
    }
  }
  state.clear_devices();
  for (const auto& [index, device] : devices) *state.add_devices() = device;
  for (const auto& [id, device] : contexts) {
    pb::Context& context = *state.add_contexts();
    context.set_id(id);
    context.set_device(device);
    context.set_default_stream(format::kNoId);
  }
}

}  // namespace

absl::Status TooManyEvents() {
  return absl::ResourceExhaustedError(absl::StrCat("it is over the limit of ", kMaxEvents / 1000000,
                                                   " million events, or of ", kMaxProcesses,
                                                   " processes"));
}

std::optional<format::Interval> CheckedInterval(std::optional<int64_t> start_ns,
                                                std::optional<int64_t> duration_ns) {
  if (!start_ns || !duration_ns || *duration_ns < 0 || *duration_ns > format::kMaxTimeNs ||
      *start_ns < -format::kMaxTimeNs || *start_ns >= format::kMaxTimeNs - *duration_ns) {
    return std::nullopt;
  }
  return format::Interval{*start_ns, *duration_ns};
}

void ImportedRecords::AddLoss(absl::string_view reason, uint64_t count) {
  if (count == 0) return;
  auto& losses = *state.mutable_losses();
  if (losses.empty() || losses.rbegin()->reason() != reason) {
    losses.Add()->set_reason(std::string(reason));
  }
  losses.rbegin()->set_count(losses.rbegin()->count() + count);
}

absl::StatusOr<model::Trace> BuildImportedTrace(ImportedRecords imported, int64_t origin_ns) {
  format::Records& records = imported.records;
  const format::Interval extent = model::ExtentOf(records).value_or(format::Interval());
  // Some tools state an origin although their timestamps already include it.
  const bool includes_origin = origin_ns > format::kMaxTimeNs / 8 && extent.start_ns >= origin_ns;
  if (includes_origin || origin_ns < 0) origin_ns = 0;
  origin_ns = std::max(origin_ns, -extent.start_ns);
  if (origin_ns > format::kMaxTimeNs || extent.end_ns() >= format::kMaxTimeNs - origin_ns) {
    return absl::OutOfRangeError("its timestamps are out of range");
  }
  model::ShiftTimes(records, origin_ns);
  imported.state.set_start_ns(extent.start_ns + origin_ns);
  imported.state.set_until_ns(extent.end_ns() + origin_ns);
  imported.state.set_finished(
      absl::c_none_of(imported.state.losses(), [](const pb::LossTotal& loss) {
        return loss.reason() == base::LossName(base::Loss::kCutShort);
      }));
  DescribeDevices(records, imported.state);
  if (absl::Status status = CheckDeviceCount(imported.state, records); !status.ok()) return status;
  MergeNumberedNames(records);
  absl::c_reverse(records.scopes);  // inner scopes first, as the library writes them
  // By default the window starts just before the first event, so that a scope that starts with that
  // event counts as whole.
  const model::Window window{imported.window_start_ns.value_or(extent.start_ns - 1) + origin_ns,
                             imported.state.until_ns()};
  model::MemoryLedger ledger;
  model::Trace trace =
      model::BuildTrace(std::move(imported.state), std::move(records), window, ledger);
  if (absl::Status status = LimitPaths(trace); !status.ok()) return status;
  return trace;
}

}  // namespace gpuscope::import
