#include "symbols/symbolizer.h"

namespace gpuscope::symbols {

void Symbolizer::Resolve(model::Trace& /*trace*/) {}

}  // namespace gpuscope::symbols
