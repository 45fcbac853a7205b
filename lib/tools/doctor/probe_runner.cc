#include "tools/doctor/probe_runner.h"

#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tools/import/native/load.h"

namespace gpuscope::doctor {

ProbeResult ProbeRunner::Run(std::vector<std::string> task, EnvironmentChanges changes) const {
  // Unsets the settings that the doctor chooses itself. The user's other settings, such as
  // GPUSCOPE_CUPTI, are inherited, because they are part of what is being checked.
  for (const char* name :
       {"GPUSCOPE", "GPUSCOPE_FORMAT", "GPUSCOPE_DELAY", "GPUSCOPE_DURATION", "GPUSCOPE_TRIGGER",
        "GPUSCOPE_DETAIL", "GPUSCOPE_SKIP", "GPUSCOPE_API_CALLS", "GPUSCOPE_GRAPHS",
        "GPUSCOPE_HARDWARE_TRACE", "GPUSCOPE_METRICS"}) {
    changes.emplace(name, std::nullopt);
  }
  task.insert(task.begin(), std::filesystem::path(library).parent_path() / "gpuscope/probe");
  const ChildOutcome child = RunChild(task, changes, timeout_ns);

  ProbeResult result;
  for (const absl::string_view line : absl::StrSplit(child.out, '\n')) {
    // Other tools in the process may print too.
    const Json facts = Json::parse(line.begin(), line.end(), nullptr, /*allow_exceptions=*/false);
    if (facts.is_object()) result.facts.update(facts);
  }
  if (const auto error = result.facts.find("error");
      error != result.facts.end() && error->is_string()) {
    result.status = absl::UnavailableError(error->get<std::string>());
  } else if (!child.status.ok()) {
    const std::vector<absl::string_view> lines = absl::StrSplit(child.err, '\n', absl::SkipEmpty());
    result.status = absl::Status(
        child.status.code(),
        absl::StrCat("the probe ", child.status.message(),
                     lines.empty() ? "" : absl::StrCat("; its last words: ", lines.back())));
  }
  return result;
}

absl::StatusOr<model::Trace> ProbeRunner::Record(const std::string& task, const std::string& name,
                                                 EnvironmentChanges changes) const {
  const std::string output = absl::StrCat(folder, "/", name);
  changes.insert({{"GPUSCOPE", "1"}, {"GPUSCOPE_OUTPUT", output}});
  if (const ProbeResult result = Run({task}, std::move(changes)); !result.status.ok())
    return result.status;
  return LoadTraceIn(output);
}

absl::StatusOr<model::Trace> LoadTraceIn(const std::string& folder) {
  const std::vector<std::string> files = import::NativeTracesIn(folder);
  if (files.size() != 1)
    return absl::NotFoundError(absl::StrCat("the library wrote ", files.size(), " traces, not 1"));
  return import::LoadTrace(files[0]);
}

}  // namespace gpuscope::doctor
