// Student's t distribution.
#pragma once

#include <cstddef>
#include <iterator>

namespace gpuscope::diff {

// How many standard errors a 95% interval reaches to each side. `freedom` is 1 or more.
inline double Student95(size_t freedom) {
  constexpr double kQuantiles[] = {12.706, 4.303, 3.182, 2.776, 2.571,
                                   2.447,  2.365, 2.306, 2.262, 2.228};
  if (freedom <= std::size(kQuantiles)) return kQuantiles[freedom - 1];
  // Past the table, this series is within 0.001.
  const auto degrees = static_cast<double>(freedom);
  return 1.96 + 2.372 / degrees + 3.0 / (degrees * degrees);
}

}  // namespace gpuscope::diff
