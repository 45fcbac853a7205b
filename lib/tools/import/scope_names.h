// Moves step numbers, ids and sizes out of the names of scopes, so that a scope that repeats has
// one name. docs/import.md has the rules.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/format/records.h"

namespace gpuscope::import {

struct ScopeName {
  std::string name;
  std::vector<std::pair<std::string, std::string>> arguments;
};

// "ProfilerStep#12" gives "ProfilerStep" and step = 12. "layer12" stays as it is.
ScopeName SplitScopeName(absl::string_view text);

// Whether an annotation or NVTX range with this text is the work of a framework.
bool NamesAnOperator(absl::string_view text, bool has_nvtx_domain);

// Whether what PyTorch filed as an operator is an annotation, as in its older layouts.
bool NamesAnAnnotation(absl::string_view text);

// Adds an argument to a scope whose arguments, if any, are the last in `records`.
void AddArgument(format::Records& records, format::Scope& scope, absl::string_view key,
                 absl::string_view value, bool is_text);

// Gives `scope` the site and the arguments that `text` stands for.
void NameScope(format::Records& records, format::Scope& scope, absl::string_view text,
               pb::SiteRole role, absl::string_view domain);

// Where more names than any model has layers differ only in their numbers, makes them one.
void MergeNumberedNames(format::Records& records);

}  // namespace gpuscope::import
