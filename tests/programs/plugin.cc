// A library that links gpuscope, for a host that does not.
#include <gpuscope/gpuscope.h>

extern "C" void RunPlugin() { GPUSCOPE("in plugin", "key", "value"); }

extern "C" void RunInScope(const char* name, void (*work)()) {
  GPUSCOPE(name);
  work();
  gpuscope::Flush();
}
