#include "core/format/copier.h"

namespace gpuscope::format {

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
  std::vector<uint32_t> missing;  // innermost first
  for (uint32_t at = id; at != 0 && paths_[at] == 0; at = from_.paths[at].parent) {
    missing.push_back(at);
  }
  for (; !missing.empty(); missing.pop_back()) {
    format::Path path = from_.paths[missing.back()];
    path.parent = paths_[path.parent];
    String(path.name);
    paths_[missing.back()] = to_.paths.Intern(path);
  }
  id = paths_[id];
}

void Copier::CapturedArguments(uint32_t& id) {
  std::vector<uint32_t> missing;  // last first
  for (uint32_t at = id; at != 0 && captured_arguments_[at] == 0;
       at = from_.captured_arguments[at].previous) {
    missing.push_back(at);
  }
  for (; !missing.empty(); missing.pop_back()) {
    CapturedArgument argument = from_.captured_arguments[missing.back()];
    argument.previous = captured_arguments_[argument.previous];
    String(argument.key);
    if (argument.type == pb::ARGUMENT_TEXT) String(argument.value);
    captured_arguments_[missing.back()] = to_.captured_arguments.Intern(argument);
  }
  id = captured_arguments_[id];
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
  std::vector<uint32_t> missing;  // innermost first
  for (uint32_t at = id; at != 0 && stacks_[at] == 0; at = from_.stacks[at].caller) {
    missing.push_back(at);
  }
  for (; !missing.empty(); missing.pop_back()) {
    format::Stack stack = from_.stacks[missing.back()];
    stack.caller = stacks_[stack.caller];
    for (uint32_t* text : {&stack.module, &stack.build_id, &stack.function, &stack.file}) {
      String(*text);
    }
    stacks_[missing.back()] = to_.stacks.Intern(stack);
  }
  id = stacks_[id];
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
