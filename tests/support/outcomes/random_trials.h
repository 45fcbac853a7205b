// Seeded random programs, each with changes to predict.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/outcomes/fixes.h"
#include "support/outcomes/program.h"

namespace gpuscope::testing::outcomes {

enum class Shape : uint8_t { kOneStream, kManySteps, kStreams, kTwoDevices, kProducer, kRanks };
enum class Edits : uint8_t { kRemoveWait, kScaleHost, kScaleKernel, kGraph, kOverlap, kCombined };

inline constexpr Shape kShapes[] = {Shape::kOneStream,  Shape::kManySteps, Shape::kStreams,
                                    Shape::kTwoDevices, Shape::kProducer,  Shape::kRanks};
inline constexpr Edits kEdits[] = {Edits::kRemoveWait, Edits::kScaleHost, Edits::kScaleKernel,
                                   Edits::kGraph,      Edits::kOverlap,   Edits::kCombined};

std::string NameOf(Shape shape);
std::string NameOf(Edits edits);

struct Trial {
  Program program;
  std::vector<Fix> fixes;
  // The program waits on events, or has several streams, and its trace does not say what each wait
  // was for. A wait that never held anything up then leaves no sign.
  bool hides_links = false;
};

// Even seeds have sync records. For three seeds in four, programs are drawn until the fixes change
// the step time by 8%, so that predicting no change cannot pass.
Trial RandomTrial(Shape shape, Edits edits, uint32_t seed);

}  // namespace gpuscope::testing::outcomes
