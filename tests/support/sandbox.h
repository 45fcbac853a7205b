// Runs programs as a user would, in a folder and an environment of their own.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "core/model/trace.h"

namespace gpuscope::testing {

using Command = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

// A path under the build folder, such as "bin/gpuscope".
std::string Built(const std::string& path);

// Adds the simulator to `settings`, or one of its CUPTI releases, such as "12.6".
Environment OnSimulator(Environment settings = {}, const std::string& cupti_release = "");

// Commands that run a scenario of tests/programs, with and without CUDA.
Command HostScenario(const std::string& name, const Command& arguments = {});
Command CudaScenario(const std::string& name, const Command& arguments = {});
// A scenario of a program that does not link the library, and loads it through a plugin.
Command PluginScenario(const std::string& name);

struct Outcome {
  int exit_status = -1;  // -1 if a signal ended it
  int signal = 0;
  std::string out;
  std::string err;
};

// Methods fail the current test if what they need is not there.
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  // The program starts in folder(), and sees no GPUSCOPE variable but those of `settings`.
  pid_t Start(const Command& command, const Environment& settings = {});
  Outcome Wait(pid_t child);
  Outcome Run(const Command& command, const Environment& settings = {});

  // Runs it with GPUSCOPE=1 unless `settings` say otherwise, and expects exit status 0.
  Outcome Trace(const Command& command, Environment settings = {});
  Outcome Gpuscope(Command arguments, const Environment& settings = {});

  // The files in folder() whose names end so, in order of name.
  std::vector<std::string> Files(const std::string& suffix) const;
  std::vector<model::Trace> LoadTraces() const;  // by pid, then capture
  model::Trace LoadOnlyTrace() const;
  // `gpuscope report --json` of a trace, or of all in the folder.
  nlohmann::json Report(const std::string& trace = ".");
  // The simulator's own account of the last run, a line each.
  std::vector<nlohmann::json> SimulatorLog() const;

  const std::filesystem::path& folder() const { return folder_; }

 private:
  std::filesystem::path root_;  // also holds what the programs print
  std::filesystem::path folder_;
  int runs_ = 0;
  std::map<pid_t, int> run_of_child_;
};

std::string ReadFile(const std::string& path);
void WriteFile(const std::string& path, const std::string& bytes);
// Rejects invalid UTF-8 and anything else that JSON forbids.
nlohmann::json ReadJson(const std::string& path);
std::vector<std::string> Lines(const std::string& text);

}  // namespace gpuscope::testing
