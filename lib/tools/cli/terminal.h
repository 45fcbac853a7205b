// Fits the program's output to where it goes.
#pragma once

#include <cstdint>

namespace gpuscope::cli {

enum class Colour : uint8_t { kAuto, kAlways, kNever };

// Sets the width and colour of text for people, which is written to `text_fd`.
void SetUpText(Colour colour, int text_fd);

bool HasColour(int fd);

// Makes a write to a closed pipe, or beyond the file size limit, fail and not kill. A command can
// then clean up and give its own exit status. The programs that it starts are not affected.
void SurviveFailedWrites();

}  // namespace gpuscope::cli
