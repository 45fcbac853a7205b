// Turns the addresses in a trace's stacks into functions, files and lines.
#pragma once

#include "model/trace.h"

namespace gpuscope::symbols {

// Not thread-safe. Use one for all the traces of a command.
class Symbolizer {
 public:
  void Resolve(model::Trace& trace);
};

}  // namespace gpuscope::symbols
