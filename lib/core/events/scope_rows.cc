#include "core/events/scope_rows.h"

#include <algorithm>

namespace gpuscope::events {

static_assert(int{pb::ARGUMENT_INT} == GPUSCOPE_ARG_INT &&
              int{pb::ARGUMENT_UINT} == GPUSCOPE_ARG_UINT &&
              int{pb::ARGUMENT_DOUBLE} == GPUSCOPE_ARG_DOUBLE &&
              int{pb::ARGUMENT_TEXT} == GPUSCOPE_ARG_TEXT);

format::Argument InternArgument(const ArgumentView& argument, format::StringTable& strings) {
  const uint32_t type =
      argument.type > GPUSCOPE_ARG_TEXT ? uint32_t{GPUSCOPE_ARG_UINT} : argument.type;
  const uint64_t value = type == GPUSCOPE_ARG_TEXT ? strings.Intern(argument.text) : argument.value;
  return {value, strings.Intern(argument.key), static_cast<uint8_t>(type)};
}

uint32_t ScopeRows::Site(const Name& entry, uint32_t domain_id) {
  format::StringTable& strings = records_.strings;
  return records_.sites.Intern({strings.Intern(entry.name),
                                strings.Intern(names_.Find(domain_id).name),
                                strings.Intern(entry.file), entry.line});
}

uint32_t ScopeRows::RegisteredSite(uint32_t name_id, uint32_t domain_id) {
  const auto [site, added] = sites_.try_emplace(uint64_t{domain_id} << 32 | name_id);
  if (added) site->second = Site(names_.Find(name_id), domain_id);
  return site->second;
}

format::Scope& ScopeRows::Add(const BegunScope& scope, pb::ScopeState state, int64_t end_ns) {
  format::Scope& row = records_.scopes.emplace_back();
  row.start_ns = scope.start_ns;
  row.duration_ns = state == pb::SCOPE_UNCLOSED ? 0 : std::max(end_ns - scope.start_ns, int64_t{0});
  row.thread = scope.thread;
  row.kind = static_cast<uint8_t>(scope.kind);
  row.state = static_cast<uint8_t>(state);
  if (scope.event.empty()) {
    row.site = RegisteredSite(scope.name_id, 0);
    return row;
  }
  const EventView event(scope.event);
  row.site = event.name_id != 0 ? RegisteredSite(event.name_id, event.domain_id)
                                : Site({event.name, event.file, event.line}, event.domain_id);
  if (event.argument_count > 0)
    row.first_argument = static_cast<uint32_t>(records_.arguments.size());
  row.argument_count = event.argument_count;
  event.ForEachArgument([&](const ArgumentView& argument) {
    records_.arguments.push_back(InternArgument(argument, records_.strings));
  });
  return row;
}

ScopeView ScopeRows::ViewOf(const BegunScope& scope) const {
  const EventView event(scope.event);
  return {scope.name_id != 0 ? names_.Find(scope.name_id).name : event.name, event.ArgumentBytes(),
          scope.around_capture};
}

}  // namespace gpuscope::events
