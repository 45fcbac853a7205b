// Adapts the program's output to its destination: a terminal's width and colour, or a closed pipe.
#pragma once

#include <cstdint>

namespace gpuscope::cli {

enum class Colour : uint8_t { kAuto, kAlways, kNever };

// Sets the width and colour of human-readable text, which will be written to `text_fd`.
void SetUpText(Colour colour, int text_fd);

bool HasColour(int fd);

// Makes a write to a closed pipe, or past the file size limit, return an error instead of killing
// the process. A command can then clean up and give its own exit status. Child processes are not
// affected.
void CatchWriteSignals();

}  // namespace gpuscope::cli
