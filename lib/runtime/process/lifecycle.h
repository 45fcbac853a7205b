// Creates the process's recorder when the library is loaded or the process forks, and finishes it
// at exit.
#pragma once

#include "runtime/process/recorder.h"

namespace gpuscope::runtime {

// Null when the library is off, and in a child forked after CUDA started. In a child forked before
// that, the first call starts a recorder of its own.
Recorder* CurrentRecorder();

// See gpuscope_finish and gpuscope_finish_on_sigterm. Neither starts a recorder.
void FinishRecording();
void FinishRecordingOnSigterm();

// Whether the settings leave out NVTX, whose calls then go nowhere.
bool SkipsNvtx();

// The functions that CUDA and NVTX call.
struct InjectionHooks {
  int (*cuda)() = nullptr;
  int (*nvtx)(void*) = nullptr;
  int (*nvtx_extension)(void*) = nullptr;
};

// All null unless another copy of this library was loaded first. Only the first copy records.
const InjectionHooks& HooksOfEarlierCopy();

}  // namespace gpuscope::runtime
