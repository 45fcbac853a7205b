// Reads a source on a second thread, so that decompressing a file overlaps with parsing it.
#pragma once

#include "tools/import/bytes/byte_source.h"

namespace gpuscope::import {

// Do not use on a pipe: the destructor waits for the read in progress, which may never return.
Source ReadAhead(Source source);

}  // namespace gpuscope::import
