// A stand-in for CUPTI that does next to nothing, so that what a benchmark counts is the library's
// own work. It is built as libcupti.so.13, which the library finds already loaded.
#pragma once

#include <cupti.h>

#include <cstddef>
#include <cstdint>
#include <string>

namespace feeder {

// Gives an API call its callback id. Only calls named before the library attaches are known to it.
uint32_t NameCall(CUpti_CallbackDomain domain, const std::string& name);

uint64_t NowNs();

enum class WhenRefused { kDrop, kWait };  // CUPTI drops
// Copies a CUpti_ActivityAPI or a CUpti_ActivityKernel10 into the library's buffer.
void Append(const void* record, WhenRefused when_refused);

// Makes the callbacks that the library asked for around a runtime call. Returns how many.
int Call(uint32_t callback_id, uint32_t correlation);

// While so, each flush takes a buffer and returns it empty. Calls with no sign of a record would
// otherwise look as if another profiler had taken CUPTI over.
void SetRecordsAreLate(bool late);

}  // namespace feeder
