// Critical values of Student's t distribution, for 95% confidence intervals.
#pragma once

#include <cstddef>
#include <iterator>

namespace gpuscope::diff {

// The half-width of a 95% interval, in standard errors. `degrees_of_freedom` must be at least 1.
inline double Student95(size_t degrees_of_freedom) {
  constexpr double kQuantiles[] = {12.706, 4.303, 3.182, 2.776, 2.571,
                                   2.447,  2.365, 2.306, 2.262, 2.228};
  if (degrees_of_freedom <= std::size(kQuantiles)) return kQuantiles[degrees_of_freedom - 1];
  // Past the table, this series is within 0.001.
  const auto degrees = static_cast<double>(degrees_of_freedom);
  return 1.96 + 2.372 / degrees + 3.0 / (degrees * degrees);
}

}  // namespace gpuscope::diff
