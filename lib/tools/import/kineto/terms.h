// Translates Kineto's event categories, and its descriptions of GPU work, into gpuscope's types.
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
  kMemset,
  kGraph,
  kSync,
  // On the host's tracks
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

// `category` is kKernel, kCopy, kMemset or kGraph.
format::Shape ReadShape(Category category, absl::string_view name, const JsonFields& arguments,
                        format::StringTable& strings);

// ROCm has no contexts, so there each device gets a context id of its own.
uint32_t ContextOf(const JsonFields& arguments);

// A pb::SyncKind, from "Stream Sync" or the like.
uint8_t SyncKindNamed(absl::string_view name);

}  // namespace gpuscope::import
