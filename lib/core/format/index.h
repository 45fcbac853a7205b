// What a frame says of its chunk, so that a reader who wants part of a run need not unpack it.
#pragma once

#include "absl/strings/string_view.h"
#include "core/format/records.h"

namespace gpuscope::format {

// Gives `frame`, which holds `records` packed, its index. It gets none if the rows bear on the
// reading of other chunks in ways that an index cannot tell.
void AddIndex(const Records& records, pb::Frame& frame);

// Whether `index` was written for this very frame, and neither has been damaged since.
bool IndexMatches(const pb::Index& index, uint64_t sequence, absl::string_view zstd_chunk);

// Whether any scope may be one of NCCL's own ranges.
bool MentionsNccl(const Records& records);

}  // namespace gpuscope::format
