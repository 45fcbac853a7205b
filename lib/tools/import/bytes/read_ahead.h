// Lets one thread unpack a file while another parses it.
#pragma once

#include "tools/import/bytes/byte_source.h"

namespace gpuscope::import {

// Not for a pipe: the end of this source waits for a read that has begun.
Source ReadAhead(Source source);

}  // namespace gpuscope::import
