// Recognises the files of profilers that gpuscope does not read, to refuse them by name.
#pragma once

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace gpuscope::import {

// Both return NotFound, with the format's name and what to do instead, or OK if they know no such
// format. `head` is the start of a file that is JSON, or of no kind that gpuscope reads.
absl::Status RejectOtherProfiler(absl::string_view head, absl::string_view path);
// `schema` is the SQL that created the tables of an SQLite file.
absl::Status RejectOtherDatabase(absl::string_view schema);

}  // namespace gpuscope::import
