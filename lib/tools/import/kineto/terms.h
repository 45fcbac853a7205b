// Kineto's words for kinds of event and of GPU work, in the model's terms.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"
#include "core/format/records.h"
#include "tools/import/json/fields.h"

namespace gpuscope::import {

enum class Category {
  kOther,
  // On a GPU's tracks
  kKernel,
  kCopy,
  kFill,
  kGraph,
  kSync,
  // On the host's
  kRuntime,
  kDriver,
  kOperator,
  kAnnotation,
  kMark,
  kRangeBegin,
  kRangeEnd,
  kPythonFrame,
  kMemory,
  kCounter,
  kOverhead,
  kLoss,
  kThreadName,
  kProcessName,
};

Category CategoryOf(const JsonFields& event);
inline bool IsOnGpu(Category category) { return category <= Category::kSync; }

// Of a kernel, a copy, a fill or a whole graph.
format::Shape ReadShape(Category category, absl::string_view name, const JsonFields& arguments,
                        format::StringTable& strings);

// ROCm has no contexts; there each device stands for one.
uint32_t ContextOf(const JsonFields& arguments);

// A pb::SyncKind, from "Stream Sync" or the like.
uint8_t SyncKindNamed(absl::string_view name);

}  // namespace gpuscope::import
