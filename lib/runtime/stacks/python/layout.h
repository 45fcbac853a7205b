// Where CPython keeps what a stack needs. Each number is an offset in bytes, taken from the headers
// of that release for a 64-bit build with a GIL. Patch releases have not moved any of them.
#pragma once

#include <cstdint>

namespace gpuscope::runtime::python {

inline constexpr uint16_t kAbsent = UINT16_MAX;

// These are the same in all the releases.
inline constexpr uint16_t kObjectType = 8;       // ob_type
inline constexpr uint16_t kObjectLength = 16;    // ob_size, or a string's length
inline constexpr uint16_t kTypeBasicSize = 32;   // tp_basicsize
inline constexpr uint16_t kBytesData = 32;       // ob_sval
inline constexpr uint16_t kStringHash = 24;      // -1 until it is first needed
inline constexpr uint16_t kStringState = 32;     // interned:2, kind:3, compact:1, ascii:1
inline constexpr uint8_t kOwnedByGenerator = 1;  // a frame's owner
inline constexpr uint8_t kFirstShimOwner = 3;    // from here on, a frame runs no Python code

struct Layout {
  int minor_version;

  // PyThreadState
  struct {
    uint16_t thread_id;
    uint16_t frame;            // or the _PyCFrame that points at it
    uint16_t frame_in_cframe;  // kAbsent if there is no _PyCFrame
  } thread;

  // PyFrameObject, or from 3.11 _PyInterpreterFrame
  struct {
    uint16_t caller;
    uint16_t code;
    uint16_t instruction;  // an int before 3.11, and from then on a pointer
    uint16_t owner;
    uint16_t bytes;  // enough to hold those
  } frame;

  // PyCodeObject
  struct {
    uint16_t first_line;
    uint16_t file;
    uint16_t name;
    uint16_t line_table;
    uint16_t first_traceable;
    uint16_t version;
    uint16_t bytes;  // its tp_basicsize; from 3.11 the instructions follow
  } code;

  // The sizes of PyASCIIObject and PyCompactUnicodeObject, after which their characters come.
  struct {
    uint16_t ascii_bytes;
    uint16_t compact_bytes;
  } string;

  uint16_t frame_object_bytes;  // its tp_basicsize; only to recognise the build
};

// clang-format off
inline constexpr Layout kLayouts[] = {
    { 9, {176, 24, kAbsent}, {24, 32, 104, kAbsent, 112}, {40, 104, 112, 120, kAbsent, kAbsent, 176}, {48, 72}, 368},
    {10, {176, 24, kAbsent}, {24, 32,  96, kAbsent, 104}, {40, 104, 112, 120, kAbsent, kAbsent, 176}, {48, 72}, 360},
    {11, {152, 56,       8}, {48, 32,  56,      69,  72}, {72, 112, 120, 136,     168, kAbsent, 184}, {48, 72}, 120},
    {12, {136, 56,       0}, { 8,  0,  56,      70,  72}, {68, 112, 120, 136,     176,      92, 192}, {40, 56}, 120},
    {13, {152, 72, kAbsent}, { 8,  0,  56,      70,  72}, {68, 112, 120, 136,     184,      92, 200}, {40, 56}, 136},
    {14, {152, 72, kAbsent}, { 8,  0,  56,      74,  80}, {68, 112, 120, 136,     192,      92, 208}, {40, 56}, 152},
};
// clang-format on

}  // namespace gpuscope::runtime::python
