// A library whose stacks are looked up. Each block's size is the line that allocates it.
#include <gpuscope/gpuscope.h>

// An edit that leaves the code where it was.
#ifdef LINES_MOVED
#line 100
#endif

namespace cache {

char blocks[3];

template <class Block>
__attribute__((always_inline)) inline void Inlined(Block* block) {
  gpuscope::TrackAlloc("inlined", block, __LINE__);
}

static __attribute__((noinline)) void Local() {
  gpuscope::TrackAlloc("local", &blocks[0], __LINE__);
#ifdef CODE_ADDED
  gpuscope::Counter("added", 1);
#endif
}

}  // namespace cache

extern "C" void RunPlugin() {
  cache::Local();
  gpuscope::TrackAlloc("exported", &cache::blocks[1], __LINE__);
  cache::Inlined(&cache::blocks[2]);
}
