// Finds out what this machine's driver and CUPTI do where NVIDIA's documents do not say.
#pragma once

#include <functional>

#include "tools/doctor/prober.h"

namespace gpuscope::doctor {

using OnAnswer = std::function<void(const char* question, const Json& answer)>;

// Gives each answer as it is found; docs/doctor.md lists the questions. An answer has "answered",
// and then either its fields or a "reason". With a `blocker`, none is tried.
void AnswerQuestions(const Prober& prober, int device_count, const absl::Status& blocker,
                     const OnAnswer& on_answer);

Json NotAnswered(absl::string_view reason);

}  // namespace gpuscope::doctor
