#include "core/format/copier.h"

namespace gpuscope::format {
namespace {

// For a table whose values each `link` to an earlier one. Copies value `id` after those that it
// leads to, and returns its id in `to`. `copy_text` turns a value's other ids into those of `to`.
template <class Value, class CopyText>
uint32_t CopyChain(const ValueTable<Value>& from, ValueTable<Value>& to, uint32_t Value::*link,
                   std::vector<uint32_t>& new_ids, uint32_t id, CopyText copy_text) {
  std::vector<uint32_t> missing;  // latest first
  for (uint32_t at = id; at != 0 && new_ids[at] == 0; at = from[at].*link) missing.push_back(at);
  for (; !missing.empty(); missing.pop_back()) {
    Value value = from[missing.back()];
    value.*link = new_ids[value.*link];
    copy_text(value);
    new_ids[missing.back()] = to.Intern(value);
  }
  return new_ids[id];
}

}  // namespace

Copier::Copier(const Records& from, Records& to)
    : from_(from),
      to_(to),
      strings_(from.strings.size()),
      sites_(from.sites.size()),
      paths_(from.paths.size()),
      shapes_(from.shapes.size()),
      stacks_(from.stacks.size()),
      captured_arguments_(from.captured_arguments.size()) {}

void Copier::Site(uint32_t& id) {
  if (id != 0 && sites_[id] == 0) {
    format::Site site = from_.sites[id];
    String(site.name);
    String(site.domain);
    String(site.file);
    sites_[id] = to_.sites.Intern(site);
  }
  id = sites_[id];
}

void Copier::Path(uint32_t& id) {
  id = CopyChain(from_.paths, to_.paths, &format::Path::parent, paths_, id,
                 [&](format::Path& path) { String(path.name); });
}

void Copier::CapturedArguments(uint32_t& id) {
  id = CopyChain(from_.captured_arguments, to_.captured_arguments, &CapturedArgument::previous,
                 captured_arguments_, id, [&](CapturedArgument& argument) {
                   String(argument.key);
                   if (argument.type == pb::ARGUMENT_TEXT) String(argument.value);
                 });
}

void Copier::Shape(uint32_t& id) {
  if (id != 0 && shapes_[id] == 0) {
    format::Shape shape = from_.shapes[id];
    String(shape.name);
    String(shape.collective);
    String(shape.communicator);
    Path(shape.capture_path);
    CapturedArguments(shape.capture_arguments);
    shapes_[id] = to_.shapes.Intern(shape);
  }
  id = shapes_[id];
}

void Copier::Stack(uint32_t& id) {
  id = CopyChain(
      from_.stacks, to_.stacks, &format::Stack::caller, stacks_, id, [&](format::Stack& stack) {
        for (uint32_t* text : {&stack.module, &stack.build_id, &stack.function, &stack.file})
          String(*text);
      });
}

void Copier::Arguments(uint32_t& first, uint16_t count) {
  const auto copy = static_cast<uint32_t>(to_.arguments.size());
  for (uint32_t i = 0; i < count; ++i) {
    VisitReferences(to_.arguments.emplace_back(from_.arguments[first + i]), *this);
  }
  first = count == 0 ? 0 : copy;
}

void CopyAll(const Records& from, Records& to) {
  CopyIf(from, to, [](const auto&) { return true; });
}

}  // namespace gpuscope::format
