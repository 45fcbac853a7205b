#pragma once

#include <cstdint>
#include <string>

#include "core/format/records.h"

namespace gpuscope::testing {

// A valid chunk with `rows` rows in every table, and values from tiny to the largest allowed.
format::Chunk RandomChunk(uint32_t seed, int rows);

// The bytes of a finished trace: the chunks for seeds `seed`, `seed` + 1 and so on.
std::string RandomTraceFile(uint32_t seed, uint32_t chunks, int rows);

}  // namespace gpuscope::testing
