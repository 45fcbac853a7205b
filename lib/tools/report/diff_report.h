// Writes the result of `gpuscope diff` as text, Markdown or JSON.
#pragma once

#include <string>

#include "tools/diff/comparison.h"
#include "tools/diff/suite.h"

namespace gpuscope::report {

// For people: plain text, or Markdown for a pull request.
std::string DiffText(const diff::Comparison& comparison, bool markdown);
std::string DiffText(const diff::Suite& suite, bool markdown);

// For programs. docs/reference/json.md lists the keys, which are never removed or renamed.
std::string DiffJson(const diff::Comparison& comparison);
std::string DiffJson(const diff::Suite& suite);

// " at p99 and equal batch", or empty if all steps were compared by their mean.
std::string StepChoiceText(const diff::Comparison& comparison);

}  // namespace gpuscope::report
