// Puts off a signal that would kill the process, for as long as it takes to finish the trace.
#pragma once

namespace gpuscope::runtime {

// Installs a handler, unless the host has one or ignores the signal. `is_recording` is called
// inside the handler; if it gives false, the signal takes effect at once.
void PutOffEndingSignal(int signal, bool (*is_recording)());

// For the thread that finishes the trace. If it fails to deliver the signal, a timer does.
bool EndingSignalHasCome();
void DeliverEndingSignal();

}  // namespace gpuscope::runtime
