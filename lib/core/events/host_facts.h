// What decoding needs to know of the recording process, beyond its records.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "core/events/name_table.h"

namespace gpuscope::events {

struct HostFacts {
  NameTable names;   // call sites and NVTX's strings
  NameTable stacks;  // stacks, with their modules and Python functions
  std::string program_path;
  std::function<std::string()> working_folder;
  // The name that the system has for a thread; empty if it is not known.
  std::function<std::string(uint32_t)> thread_name;
};

}  // namespace gpuscope::events
