// A frame's index summarizes its chunk, so that a reader who wants part of a run can skip the chunk
// without decompressing it.
#pragma once

#include "absl/strings/string_view.h"
#include "core/format/records.h"

namespace gpuscope::format {

// Adds an index to `frame`, whose chunk holds `records`. A chunk gets no index, and so is always
// read, if it can affect how other chunks are read: if it has unfinished operations, open calls,
// open scopes or NCCL's ranges.
void AddIndex(const Records& records, pb::Frame& frame);

// Whether `index` was written for this very frame, and neither has been damaged since.
bool IndexMatches(const pb::Index& index, uint64_t sequence, absl::string_view zstd_chunk);

// Whether any scope may be one of NCCL's own ranges.
bool MayHaveNcclRanges(const Records& records);

}  // namespace gpuscope::format
