// A disk that misbehaves for the library's writing threads only. With the variable FAKE_PID set,
// getpid also answers as in a container.
#pragma once

enum class Disk { kSound, kSlow, kStalled, kFull };
void SetDisk(Disk disk);

// With a stalled disk: lets the write that is waiting, if any, go through. Returns whether one was.
bool PassOneWrite();

// Waits until the flusher has run into the stalled or full disk.
void AwaitDiskFault();
