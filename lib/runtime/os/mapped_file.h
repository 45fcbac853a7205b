// Maps a file so that writing to it cannot fail for want of disk space, which would raise SIGBUS in
// the host.
#pragma once

#include <sys/vfs.h>

#include <cstddef>
#include <cstdint>

namespace gpuscope::runtime {

// Whether the file system keeps the room that fallocate reserves. One that copies on write or lies
// across a network may not.
bool KeepsReservedRoom(const struct statfs& system);

// Maps a part of the file whose room is reserved, for reading and writing. Its pages are resident
// only once they are used, and are left out of core dumps. Returns null, with errno, on failure.
char* MapShared(int fd, uint64_t offset, size_t bytes);

}  // namespace gpuscope::runtime
