#include "runtime/stacks/python/line_tables.h"

namespace gpuscope::runtime::python {
namespace {

uint8_t TableByte(absl::string_view table, size_t at) { return static_cast<uint8_t>(table[at]); }

// Before 3.11, an entry is two bytes: a length of code, and a change of line. In 3.9 the change
// applies after that code, and in 3.10 to it.
FoundLine FindInPairs(bool changes_first, absl::string_view table, uint32_t line, int64_t offset) {
  constexpr int8_t kNoLine = -128;
  size_t at = 0;
  for (int64_t end = 0; end <= offset && at + 2 <= table.size(); at += 2) {
    end += TableByte(table, at);
    const auto change = static_cast<int8_t>(table[at + 1]);
    if (changes_first ? change != kNoLine : end <= offset) line += change;
  }
  return {line, at};
}

// Six bits to a byte, lowest first, with the sign in the lowest of all.
uint32_t SignedVarintAt(absl::string_view table, size_t at) {
  uint32_t value = 0;
  for (int shift = 0; shift < 32 && at < table.size(); shift += 6, ++at) {
    value |= (TableByte(table, at) & 63U) << shift;
    if ((TableByte(table, at) & 64) == 0) break;
  }
  return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

// From 3.11, only an entry's first byte has the top bit set. Below that are four bits for the form
// of the entry, and three for the number of instructions less one.
FoundLine FindInLocations(absl::string_view table, uint32_t line, int64_t instruction) {
  constexpr int kSameLine = 10, kTwoLinesOn = 12, kNoColumns = 13, kLongForm = 14;
  size_t at = 0;
  for (int64_t end = 0; end <= instruction && at < table.size();) {
    const uint8_t first = TableByte(table, at++);
    const int form = first >> 3 & 15;
    end += (first & 7) + 1;
    if (form >= kSameLine && form <= kTwoLinesOn) line += form - kSameLine;
    if (form == kNoColumns || form == kLongForm) line += SignedVarintAt(table, at);
    while (at < table.size() && (TableByte(table, at) & 128) == 0) ++at;
  }
  return {line, at};
}

}  // namespace

FoundLine FindLine(int minor_version, absl::string_view table, uint32_t first_line,
                   int64_t instruction) {
  return minor_version >= 11 ? FindInLocations(table, first_line, instruction)
                             : FindInPairs(minor_version == 10, table, first_line, 2 * instruction);
}

}  // namespace gpuscope::runtime::python
