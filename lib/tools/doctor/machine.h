// Checks the driver, the devices and CUPTI, and looks for another profiler.
#pragma once

#include "tools/doctor/check.h"
#include "tools/doctor/probe_runner.h"

namespace gpuscope::doctor {

struct Machine {
  Checks checks;  // the list ends at the first failure
  Json driver;    // null if there is none; likewise cupti
  Json cupti;
  Json devices = Json::array();
};

Machine InspectMachine(const ProbeRunner& runner);

}  // namespace gpuscope::doctor
