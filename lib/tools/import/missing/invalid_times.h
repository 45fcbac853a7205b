// Removes records whose times cannot be real. CUPTI gives the time 0 to a record that it could not
// complete, and one such record would stretch a trace back to 1970.
#pragma once

#include "tools/import/imported_records.h"

namespace gpuscope::import {

// The times must still be those of the file. Counts each removed record as a loss.
void RemoveInvalidTimes(ImportedRecords& imported);

}  // namespace gpuscope::import
