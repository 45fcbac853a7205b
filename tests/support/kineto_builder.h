// Writes small Kineto files for the simulator to replay, to get records with chosen times.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "support/sandbox.h"

namespace gpuscope::testing {

class KinetoBuilder {
 public:
  explicit KinetoBuilder(int64_t base_ns = 1'700'000'000'000'000'000) : base_ns_(base_ns) {}

  // Times are nanoseconds from the base.
  KinetoBuilder& Kernel(const std::string& name, int64_t start_ns, int64_t end_ns,
                        int correlation) {
    return Add("kernel", name, start_ns, end_ns, correlation,
               R"(,"device":0,"context":1,"stream":7)");
  }
  KinetoBuilder& Call(const std::string& name, int64_t start_ns, int64_t end_ns, int correlation) {
    const bool is_driver = name.substr(0, 4) != "cuda";
    return Add(is_driver ? "cuda_driver" : "cuda_runtime", name, start_ns, end_ns, correlation, "");
  }

  // Leaves a trace in the sandbox.
  Outcome Replay(Sandbox& sandbox, const Environment& settings = {}) const {
    WriteFile(sandbox.folder() / "../kineto", absl::StrCat(R"({"baseTimeNanoseconds":)", base_ns_,
                                                           R"(,"traceEvents":[)", events_, "]}"));
    return sandbox.Trace(
        {Built("bin/gpuscope"), "record", "--", Built("sim/sim_replay"), "../kineto"},
        OnSimulator(settings));
  }

 private:
  static std::string Micros(int64_t ns) {
    return absl::StrFormat("%s%d.%03d", ns < 0 ? "-" : "", std::abs(ns) / 1000,
                           std::abs(ns) % 1000);
  }

  KinetoBuilder& Add(const char* category, const std::string& name, int64_t start_ns,
                     int64_t end_ns, int correlation, const char* more) {
    absl::StrAppendFormat(
        &events_,
        R"(%s{"ph":"X","cat":"%s","name":"%s","pid":100,"tid":100,"ts":%s,"dur":%s,"args":{"correlation":%d%s}})",
        events_.empty() ? "" : ",", category, name, Micros(start_ns), Micros(end_ns - start_ns),
        correlation, more);
    return *this;
  }

  int64_t base_ns_;
  std::string events_;
};

}  // namespace gpuscope::testing
