// What the name of a scope or a function says about its place in a program's loop.
#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

namespace gpuscope::model {

enum class NameKind : uint8_t {
  kOther,
  kStep,    // "train_step", "Iteration", "execute_model"
  kPart,    // a part of a model: "layer", "DecoderBlock", "attention"
  kWarmUp,  // "warmup", "Warm-up Step"
  kIdle,    // "idle", "wait_for_request"
};

NameKind KindOfName(absl::string_view name);

// Whether an argument with this key may say how much a step has to do, as "batch" and
// "num_requests" do. "request_id", "step" and "layer" only tell things apart.
bool MayBeLoad(absl::string_view key);

}  // namespace gpuscope::model
