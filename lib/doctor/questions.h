// Finds out what this machine's driver and CUPTI do where NVIDIA's documents do not say.
#pragma once

#include "doctor/prober.h"

namespace gpuscope::doctor {

// An object with a member for each question; docs/doctor.md lists them. Each has "answered", and
// then either the answer's fields or a "reason". With a `blocker`, none is tried.
Json AnswerQuestions(const Prober& prober, int device_count, const absl::Status& blocker);

Json NotAnswered(absl::string_view reason);

}  // namespace gpuscope::doctor
