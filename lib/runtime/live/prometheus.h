// Live figures in Prometheus's text format.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "runtime/live/figures.h"
#include "trace.pb.h"

namespace gpuscope::runtime {

// Every series has the label process="`process_label`", which must be unique in the folder.
std::string PrometheusText(const Figures& figures, const pb::Process& process,
                           absl::string_view process_label, int64_t unix_ns);

}  // namespace gpuscope::runtime
