// Moves step numbers, ids and sizes out of the names of imported scopes, so that a scope that
// repeats has one name. The rules are in docs/reference/formats.md, under "Numbers in names".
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

// Whether an annotation or NVTX range with this text is a framework's operator, such as aten::mm,
// and not the user's own scope.
bool IsOperatorName(absl::string_view text, bool has_nvtx_domain);

// Whether an event in PyTorch's operator category is really an annotation. Older versions of
// PyTorch put both in that category.
bool IsAnnotationName(absl::string_view text);

// Adds an argument to `scope`. Its earlier arguments, if any, must be the last ones in `records`.
void AddArgument(format::Records& records, format::Scope& scope, absl::string_view key,
                 absl::string_view value, bool is_text);

// Gives `scope` the site and the arguments that `text` stands for.
void NameScope(format::Records& records, format::Scope& scope, absl::string_view text,
               pb::SiteRole role, absl::string_view domain);

// Merges names that differ only in their numbers, if there are hundreds of them: "tile 0" to "tile
// 1999" all become "tile #". The threshold is above any model's number of layers.
void MergeNumberedNames(format::Records& records);

}  // namespace gpuscope::import
