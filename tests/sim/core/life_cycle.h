// CUDA's start-up, its teardown at exit, and fork.
#pragma once

namespace sim {

enum class Phase {
  kNew,
  kStarting,  // The injected library is being initialized.
  kRunning,
  kTornDown,  // CUDA's exit handler has run.
  kForked,    // This is a child of a process that had started CUDA.
};

Phase GetPhase();

// Does nothing after the first call, which other threads wait for.
void StartCuda();
// A call that comes before CUDA has started can hold the lock that starting needs.
void StallBeforeStart();

// Starts CUDA with no devices of its own: the caller describes those of a recording.
void StartCudaForReplay();
bool IsReplaying();

}  // namespace sim
