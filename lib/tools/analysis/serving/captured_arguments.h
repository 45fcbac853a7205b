// Finds one argument among those of the scopes that graph nodes were captured under.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

class CapturedArguments {
 public:
  CapturedArguments(const model::Trace& trace, absl::string_view key);

  // An id in records.captured_arguments, from the node's innermost scope that has the key. 0 if
  // there is none.
  uint32_t Find(size_t operation) const {
    return innermost_[trace_.ShapeOf(trace_.records.operations[operation]).capture_arguments];
  }

  // Whether that scope is part of the graph, as a layer is, and so lies inside the replay's scopes.
  // A scope around the whole capture, or one that the replay repeats, tells of an earlier time.
  bool IsInsideReplay(uint32_t id, size_t operation) const;

  // All the values that the scope of `id` gives to the key.
  std::vector<format::Argument> ValuesOf(uint32_t id) const;

 private:
  const model::Trace& trace_;
  std::vector<uint32_t> innermost_;  // by id: the last with the key in the list that ends there
  std::vector<uint32_t> path_depth_;
};

}  // namespace gpuscope::analysis
