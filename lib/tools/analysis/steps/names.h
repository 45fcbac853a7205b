// What the name of a scope or a function says about its place in a program's loop.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "absl/strings/string_view.h"

namespace gpuscope::analysis {

enum class NameKind : uint8_t {
  kOther,
  kStep,    // "train_step", "Iteration", "execute_model"
  kPart,    // a part of a model: "layer", "DecoderBlock", "attention"
  kWarmUp,  // "warmup", "Warm-up Step"
  kIdle,    // "idle", "wait_for_request"
};

NameKind KindOfName(absl::string_view name);

// Ignores the case of `name`. The `parts` are in lower case.
bool ContainsAny(absl::string_view name, std::initializer_list<absl::string_view> parts);

}  // namespace gpuscope::analysis
