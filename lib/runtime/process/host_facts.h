// Describes this process to the decoder of its threads' records.
#pragma once

#include "core/events/host_facts.h"
#include "runtime/buffer/name_registry.h"

namespace gpuscope::runtime {

events::HostFacts DescribeHost(const NameRegistry& names, const NameRegistry& stacks);

}  // namespace gpuscope::runtime
