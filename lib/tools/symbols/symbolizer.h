// Turns the addresses in a trace's stacks into functions, files and lines.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/model/trace.h"

namespace gpuscope::symbols {

// Not thread-safe. Use one for all the traces of a command.
class Symbolizer {
 public:
  // Binaries are looked for at their recorded paths, among the system's debug files, and in
  // `folders`, which default to those of GPUSCOPE_SYMBOLS.
  Symbolizer();
  explicit Symbolizer(std::vector<std::string> folders);
  ~Symbolizer();

  // Adds resolved stacks, with a frame for each inlined function, and points the trace's calls and
  // rows at them. A frame whose binary is not to be found keeps just its module and offset.
  void Resolve(model::Trace& trace);

  // Why frames in the module recorded at `path` may have no source line, and what helps. Empty if
  // Resolve has seen no frame in that module.
  std::string WhyNoLines(const std::string& path) const;

 private:
  class Modules;

  std::unique_ptr<Modules> modules_;
};

}  // namespace gpuscope::symbols
