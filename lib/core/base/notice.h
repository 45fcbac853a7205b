// Prints one-line messages on stderr, which is the only way in which the library talks to the user.
#pragma once

#include <exception>

#include "absl/strings/string_view.h"

namespace gpuscope::base {

// Writes "gpuscope: MESSAGE". Takes no stdio lock, keeps errno, raises no signal, and drops the
// line rather than block on a pipe that nobody reads.
void Notice(absl::string_view message);

// Like Notice, but writes `line` as it is. Returns whether it could.
bool NoticeWithoutAllocating(absl::string_view line);

// Reports an exception that was stopped on its way to the host. Only the first is reported.
void NoticeException(const std::exception& error) noexcept;

}  // namespace gpuscope::base
