// Adds scopes, ranges and marks to a set of records, with their call sites and arguments.
#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "core/events/block.h"
#include "core/events/event.h"
#include "core/events/name_table.h"
#include "core/format/records.h"

namespace gpuscope::events {

// A scope, range or mark as its first record gave it.
struct BegunScope {
  int64_t start_ns = 0;
  uint64_t token = 0;
  uint32_t thread = 0;
  uint32_t name_id = 0;
  Tag closed_by = kEnd;
  pb::ScopeKind kind = pb::SCOPE_NESTED;
  bool orphaned = false;        // its parent ended first
  bool around_capture = false;  // a graph was created while it was open
  std::string event;            // the bytes of its EventView; empty for a plain call site
};

// What a graph node keeps of an open scope.
struct ScopeView {
  absl::string_view name;
  absl::string_view argument_bytes;
  bool around_capture = false;
};

format::Argument InternArgument(const ArgumentView& argument, format::StringTable& strings);

// Caches ids from `records`, so call RecordsWereCleared whenever those are cleared.
class ScopeRows {
 public:
  ScopeRows(NameTable names, format::Records& records) : names_(names), records_(records) {}

  // An unclosed scope gets no duration, whatever `end_ns` is.
  format::Scope& Add(const BegunScope& scope, pb::ScopeState state, int64_t end_ns);
  format::Records& records() { return records_; }
  ScopeView ViewOf(const BegunScope& scope) const;
  void RecordsWereCleared() { sites_.clear(); }

 private:
  uint32_t RegisteredSite(uint32_t name_id, uint32_t domain_id);
  uint32_t Site(const Name& entry, uint32_t domain_id);

  NameTable names_;
  format::Records& records_;
  absl::flat_hash_map<uint64_t, uint32_t> sites_;  // by domain id and name id
};

}  // namespace gpuscope::events
