// The output of `gpuscope whatif`.
#pragma once

#include <string>
#include <vector>

#include "tools/analysis/whatif/whatif.h"

namespace gpuscope::report {

std::string WhatIfText(const analysis::Summary& summary, const analysis::WhatIf& whatif);
std::string WhatIfJson(const analysis::Summary& summary, const analysis::WhatIf& whatif);

// A sentence for each edit, and for each thing that the prediction takes on trust.
std::vector<std::string> Assumptions(const analysis::Summary& summary,
                                     const analysis::WhatIf& whatif);

absl::string_view PartKindName(analysis::CriticalPart::Kind kind);  // "host_code"

}  // namespace gpuscope::report
