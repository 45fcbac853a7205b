// The changes that `gpuscope whatif` predicts, made for real in a program's description.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/outcomes/program.h"

namespace gpuscope::testing::outcomes {

struct Fix {
  enum Kind : uint8_t { kRemoveWait, kScaleHost, kScaleKernel, kGraph, kOverlap };
  Kind kind = kRemoveWait;
  std::string target;  // the name of a scope, or of a kernel
  double factor = 1;
};

Program WithFixes(Program program, const std::vector<Fix>& fixes);

// The options that ask `gpuscope whatif` for the same.
std::vector<std::string> WhatifOptions(const std::vector<Fix>& fixes);

}  // namespace gpuscope::testing::outcomes
