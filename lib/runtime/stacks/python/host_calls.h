// The two things that the library asks of CPython's public interface, in a build of any kind. Both
// take the loader's lock.
#pragma once

namespace gpuscope::runtime::python {

// Whether the process runs CPython, and the calling thread holds its GIL.
bool HoldsGil();

// Has Python's main thread import the package gpuscope, if it can, at a moment at which it could
// run a signal's handler. Returns at once.
void ImportPackageSoon();

}  // namespace gpuscope::runtime::python
