// A test program is a set of named scenarios: PROGRAM NAME [ARGUMENT...] runs one.
#pragma once

#include <cstdint>
#include <string>

// Defines one. It tells the test what it saw by printing, and fails through Require.
#define SCENARIO(name)                                              \
  static void name();                                               \
  static const bool name##_is_listed = AddScenario(#name, &(name)); \
  static void name()

bool AddScenario(const char* name, void (*run)());

// The arguments after the scenario's name, from 0.
std::string Argument(int index);
int64_t NumberArgument(int index);

// Ends the program with status 70 unless `holds`.
void Require(bool holds, const char* what);

void SleepMs(int64_t milliseconds);

// A field of /proc/self/status, such as "Threads" or "VmRSS" (in KiB).
int64_t ProcessStatus(const std::string& field);

// Waits until the traces in the current folder have grown `times` times.
void AwaitWrites(int times);
