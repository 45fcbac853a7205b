// Lists the fields of each row that are ids in another table. Copying and decoding both renumber
// them.
#pragma once

#include "core/format/records.h"

namespace gpuscope::format {

// `to` has the methods String, Site, Shape, Stack and Arguments, which take fields by reference.
template <class Visitor>
void VisitReferences(Scope& row, Visitor& to) {
  to.Site(row.site);
  to.Arguments(row.first_argument, row.argument_count);
}
template <class Visitor>
void VisitReferences(Argument& row, Visitor& to) {
  to.String(row.key);
  if (row.type == pb::ARGUMENT_TEXT) to.String(row.value);
}
template <class Visitor>
void VisitReferences(Counter& row, Visitor& to) {
  to.String(row.name);
}
template <class Visitor>
void VisitReferences(Call& row, Visitor& to) {
  to.String(row.name);
}
template <class Visitor>
void VisitReferences(Operation& row, Visitor& to) {
  to.Shape(row.shape);
}
template <class Visitor>
void VisitReferences(MemoryEvent& row, Visitor& to) {
  to.String(row.allocator);
  to.Stack(row.stack);
}
template <class Visitor>
void VisitReferences(CallStack& row, Visitor& to) {
  to.Stack(row.stack);
}
template <class Visitor>
void VisitReferences(StackSample& row, Visitor& to) {
  to.Stack(row.stack);
}
template <class Visitor>
void VisitReferences(PollRun& row, Visitor& to) {
  to.String(row.name);
  to.Stack(row.stack);
}
template <class Visitor>
void VisitReferences(Overhead& row, Visitor& to) {
  to.String(row.name);
}
template <class Visitor>
void VisitReferences(Loss& row, Visitor& to) {
  to.String(row.reason);
}
template <class Visitor>
void VisitReferences(Thread& row, Visitor& to) {
  to.String(row.name);
}
template <class Visitor>
void VisitReferences(PythonFrame& row, Visitor& to) {
  to.Site(row.site);
}
template <class Visitor>
void VisitReferences(Sync&, Visitor&) {}
template <class Visitor>
void VisitReferences(Stream&, Visitor&) {}
template <class Visitor>
void VisitReferences(MemorySample&, Visitor&) {}
template <class Visitor>
void VisitReferences(OffCpu&, Visitor&) {}
template <class Visitor>
void VisitReferences(GraphEdge&, Visitor&) {}

}  // namespace gpuscope::format
