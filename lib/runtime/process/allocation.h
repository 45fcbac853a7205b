// The library's own use of the allocator; allocation.cc has the rules.
#pragma once

namespace gpuscope::runtime {

// Finds out whether the allocator can tell the size of a block. It uses the loader, so it is for
// the thread that loads the library.
void InspectAllocator();

}  // namespace gpuscope::runtime
