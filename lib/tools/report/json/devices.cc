// JSON for the devices and their idle time.
#include "tools/report/json/parts.h"
#include "tools/report/json/sections.h"

namespace gpuscope::report {
namespace {

using analysis::DeviceStats;

Json CausesJson(const analysis::IdleByCause& idle_ns) {
  Json causes = Json::object();
  for (size_t cause = 0; cause < idle_ns.size(); ++cause)
    causes[std::string(analysis::IdleCauseName(static_cast<analysis::IdleCause>(cause)))] =
        idle_ns[cause];
  return causes;
}

}  // namespace

Json DevicesJson(const std::vector<DeviceStats>& devices) {
  return List(devices, [](const DeviceStats& device) {
    return Json{{"process", device.process},
                {"index", device.index},
                {"name", Text(device.name)},
                {"uuid", TextOrNull(device.uuid)},
                {"streams", device.streams},
                {"operations", device.operations},
                {"span_ns", device.span_ns},
                {"busy_ns", device.busy_ns},
                {"idle_ns", device.span_ns - device.busy_ns},
                {"idle", CausesJson(device.idle_ns)},
                {"steady_idle", CausesJson(device.steady_idle_ns)},
                {"host_code", List(device.host_code_ns, [](const auto& row) {
                   return Json{{"scope", Text(row.first)}, {"idle_ns", row.second}};
                 })}};
  });
}

}  // namespace gpuscope::report
