// Whatever reads users' text: the settings, UTF-8, and the names of calls and kernels.
#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "core/base/demangle.h"
#include "core/base/settings.h"
#include "core/base/text.h"
#include "core/cuda_api/calls.h"
#include "tools/report/kernel_names.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  namespace base = gpuscope::base;
  const std::string text(data, size);
  base::ReadSettings([&](const char*) { return text.c_str(); });
  const base::Settings settings = base::ReadSettings(
      [&](absl::string_view name) { return name == "GPUSCOPE" ? "1" : text.c_str(); });
  if (settings.memory_bytes < (8 << 20) || settings.delay_ns < 0) std::abort();

  std::string quoted;
  base::AppendJsonString(text, quoted);
  const std::string read_back = nlohmann::json::parse(quoted);
  if (text.find('\0') == text.npos && read_back != base::ValidUtf8(text)) std::abort();
  const std::string safe = base::TerminalSafe(text);
  if (base::TerminalSafe(safe) != safe) std::abort();
  if (gpuscope::cuda_api::PlainCallName(text).size() > size ||
      gpuscope::report::BriefKernelName(text).size() > size)
    std::abort();
  if (base::Demangle(text).size() > std::max(size, base::kMaxDemangledBytes)) std::abort();
  return 0;
}
