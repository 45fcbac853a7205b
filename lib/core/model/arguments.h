// Reads the arguments of scopes.
#pragma once

#include <cmath>
#include <optional>

#include "absl/base/casts.h"
#include "absl/types/span.h"
#include "core/format/records.h"

namespace gpuscope::model {

inline absl::Span<const format::Argument> ArgumentsOf(const format::Records& records,
                                                      const format::Scope& scope) {
  return absl::MakeConstSpan(records.arguments).subspan(scope.first_argument, scope.argument_count);
}

// Empty for text, and for a value that is not finite.
inline std::optional<double> NumberOf(const format::Argument& argument) {
  if (argument.type == pb::ARGUMENT_TEXT) return std::nullopt;
  const double number = argument.type == pb::ARGUMENT_DOUBLE
                            ? absl::bit_cast<double>(argument.value)
                        : argument.type == pb::ARGUMENT_INT
                            ? static_cast<double>(static_cast<int64_t>(argument.value))
                            : static_cast<double>(argument.value);
  return std::isfinite(number) ? std::optional(number) : std::nullopt;
}

}  // namespace gpuscope::model
