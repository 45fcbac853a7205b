// The words for load, slow steps and their causes, requests and fleets.
#pragma once

#include <string>

#include "tools/analysis/serving/load.h"
#include "tools/analysis/serving/requests.h"
#include "tools/report/finding_wording.h"

namespace gpuscope::report {

// "A step takes 7.0 ms + 211 us x batch ..." Empty if no argument explains the time.
std::string LoadText(const analysis::LoadSummary& load);

// "tokens=4096 in step/prefill", "garbage collection in step/gc"
std::string CauseText(const analysis::SlowCause& cause);

// "behind step/prefill of request 1238, with tokens=4096"
std::string DelayText(const analysis::SlowCause& cause, absl::string_view own_request);
std::string GapText(const analysis::TokenGap& gap, absl::string_view own_request);

namespace serving_wording {

namespace evidence = analysis::evidence;
using analysis::Finding;

FindingWording DescribeEvidence(const Finding& finding, const evidence::SlowSteps& slow);
FindingWording DescribeEvidence(const Finding& finding, const evidence::LoadCliff& cliff);
FindingWording DescribeEvidence(const Finding& finding, const evidence::OddProcess& odd);
FindingWording DescribeEvidence(const Finding& finding, const evidence::MissedGraphs& missed);

}  // namespace serving_wording
}  // namespace gpuscope::report
