// Streams and the order that they impose.
#pragma once

#include <cstdint>

#include "core/machine.h"

namespace sim {

// Stream ids are unique only within a context, so every device has a stream with this one.
inline constexpr uint32_t kLegacyStreamId = 7;
inline constexpr int kHighestPriority = -5;

void CreateLegacyStream(Transaction& machine, Device& device);
Stream& CreateStream(Transaction& machine, Device& device, bool non_blocking, int priority);
void EmitStream(Transaction& machine, const Stream& stream);

// Resolves a handle, which may stand for the legacy or the per-thread default stream.
Stream& StreamOf(Transaction& machine, CUstream handle);

// When everything has ended that new work on the stream would wait for.
uint64_t ReadyAtNs(const Stream& stream);

// When work that is issued now would start.
uint64_t NextStartNs(const Stream& stream);

// Makes later work on the stream wait until `end_ns`.
void Occupy(Stream& stream, uint64_t end_ns);

// Counts the current call against the stream's queue until `done`, and blocks it if that is full.
void Enqueue(Transaction& machine, Stream& stream, const Completion& done);

// When everything that has been issued so far, and that the stream waits for, will have ended.
Completion StreamIdle(Transaction& machine, Stream& stream);

// Schedules the work and returns when it will end, or captures it and returns time 0.
Completion Submit(Transaction& machine, Stream& stream, const Work& work);

}  // namespace sim
