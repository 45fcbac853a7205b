// JSON for memory.
#include "absl/strings/ascii.h"
#include "core/model/names.h"
#include "tools/report/json/parts.h"
#include "tools/report/json/sections.h"

namespace gpuscope::report {
namespace {

using analysis::DeviceMemory;
using analysis::MemoryHolder;
using analysis::MemoryStats;

Json KindJson(pb::MemoryKind kind) { return absl::AsciiStrToLower(model::MemoryKindName(kind)); }

Json CategoryIdentity(const MemoryStats& stats) {
  const model::MemoryAccount& account = stats.account;
  return {{"process", stats.process},
          {"device", account.device == format::kNoId ? Json() : Json(account.device)},
          {"kind", KindJson(account.kind)},
          {"allocator", account.kind == pb::MEMORY_TRACKED ? Text(account.allocator) : Json()},
          {"inside", stats.backing == pb::MEMORY_UNKNOWN ? Json() : KindJson(stats.backing)}};
}

Json DescribeCategory(const MemoryStats& stats) {
  Json row = CategoryIdentity(stats);
  row.update({{"allocations", stats.allocations},
              {"frees", stats.frees},
              {"allocated_bytes", stats.allocated_bytes},
              {"peak_bytes", stats.peak_bytes},
              {"live_bytes", stats.account.bytes},
              {"pool_peak_bytes", OrNull(stats.pool_peak_bytes)},
              {"pool_bytes", OrNull(stats.pool_bytes)}});
  return row;
}

Json DescribeDevice(const DeviceMemory& device) {
  return {{"process", device.process},
          {"device", device.device},
          {"peak_bytes", OrNull(device.IfKnown(device.peak_bytes))},
          {"live_bytes", OrNull(device.IfKnown(device.live_bytes))},
          {"used_peak_bytes", OrNull(device.used_peak_bytes)},
          {"used_bytes", OrNull(device.used_bytes)},
          {"unexplained_bytes", OrNull(device.unexplained_bytes)},
          {"device_wide", device.device_wide}};
}

}  // namespace

Json MemoryJson(const analysis::MemorySummary& memory) {
  const auto describe_scope = [&](const MemoryHolder& holder) {
    Json row = CategoryIdentity(memory.categories[holder.category]);
    row.update({{"scope", Text(holder.scope)},
                {"allocations", holder.allocations},
                {"live_allocations", holder.live_allocations},
                {"peak_bytes", holder.peak_bytes},
                {"live_bytes", holder.live_bytes}});
    return row;
  };
  const auto describe_stack = [&](const MemoryHolder& holder) {
    Json row = describe_scope(holder);
    row["stack"] = StackJson(holder.stack);
    return row;
  };
  return {{"memory", List(memory.categories, DescribeCategory)},
          {"memory_by_device", List(memory.devices, DescribeDevice)},
          {"memory_by_scope", List(memory.by_scope, describe_scope)},
          {"memory_by_stack", List(memory.by_stack, describe_stack)}};
}

}  // namespace gpuscope::report
