// Live figures in Prometheus's text format.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "runtime/live/figures.h"
#include "runtime/live/metrics_file.h"
#include "trace.pb.h"

namespace gpuscope::runtime {

// Every series has the label process="`process_label`", which must be unique in the folder. The
// text can be megabytes long, so `write` gets it in pieces.
void WritePrometheusText(const Figures& figures, const ProgramFigures& program,
                         const pb::Process& process, absl::string_view process_label,
                         int64_t unix_ns, TextSink write);

}  // namespace gpuscope::runtime
