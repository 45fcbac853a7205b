#include "analysis/stalls.h"

#include <utility>

#include "absl/algorithm/container.h"

namespace gpuscope::analysis {

std::vector<Finding> FindStalls(const Subject& subject) {
  // Each device costs a pass over the calls, and no machine has more.
  constexpr int kMostDevices = 256;
  std::vector<Finding> findings;
  absl::Span<const IdlePiece> rest = subject.idle.pieces;
  for (int devices = 0; !rest.empty() && devices < kMostDevices; ++devices) {
    const size_t count =
        absl::c_partition_point(
            rest, [&](const IdlePiece& piece) { return piece.device == rest.front().device; }) -
        rest.begin();
    const Claims claims = ClaimIdleTime(subject, rest.first(count));
    rest.remove_prefix(count);
    for (const auto blame : {BlameBlockingCalls, BlameHostPace}) {
      for (Finding& finding : blame(subject, claims)) findings.push_back(std::move(finding));
    }
  }
  return RankFindings(std::move(findings));
}

}  // namespace gpuscope::analysis
