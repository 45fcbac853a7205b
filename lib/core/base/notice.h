// The library's only way to speak: one line on stderr.
#pragma once

#include <exception>

#include "absl/strings/string_view.h"

namespace gpuscope::base {

// Writes "gpuscope: MESSAGE". Takes no stdio lock, keeps errno, raises no signal, and gives the
// line up rather than wait on a pipe that nobody reads.
void Notice(absl::string_view message);

// Reports an exception that was stopped on its way to the host. Only the first is reported.
void NoticeException(const std::exception& error) noexcept;

}  // namespace gpuscope::base
