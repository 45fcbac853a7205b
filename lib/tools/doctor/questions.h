// Runs experiments that find out how this machine's driver and CUPTI behave, in cases that NVIDIA
// does not document.
#pragma once

#include <functional>

#include "tools/doctor/probe_runner.h"

namespace gpuscope::doctor {

using OnAnswer = std::function<void(const char* question, const Json& answer)>;

// Calls `on_answer` after each experiment; docs/reference/json.md lists the questions. An answer
// has "answered", and then either its fields or a "reason". If `blocker` is an error, no experiment
// runs, and each answer gives that error as its reason.
void AnswerQuestions(const ProbeRunner& runner, int device_count, const absl::Status& blocker,
                     const OnAnswer& on_answer);

Json NotAnswered(absl::string_view reason);

}  // namespace gpuscope::doctor
