// The result of `gpuscope diff --suite`: a comparison for each model, and groups of the models that
// got slower for the same reason.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "tools/diff/comparison.h"

namespace gpuscope::diff {

struct Model {
  double speed() const { return 1 / comparison.ratio.value; }
  // "critical", "regressed", "improved", "ok" or "inconclusive".
  absl::string_view Status() const;

  std::string name;
  Comparison comparison;
};

struct SharedCause {
  std::string kind;
  std::string name;  // of a kernel, without its template arguments
};

struct ModelGroup {
  std::vector<SharedCause> causes;  // the main cause first, then those that accompany it
  std::vector<std::string> models;
};

struct UnreadableModel {
  std::string model;
  std::string error;
};

struct Suite {
  std::vector<Model> models;       // slowest first
  std::vector<ModelGroup> groups;  // the group that explains the most slowdown comes first
  std::vector<std::string> only_before, only_after;
  std::vector<UnreadableModel> unreadable;
};

// Sorts suite.models, and fills suite.groups from those that are slower. A model with two causes
// is in two groups.
void GroupModels(Suite& suite);

}  // namespace gpuscope::diff
