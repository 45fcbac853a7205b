// Builds a trace in memory, row by row.
#pragma once

#include <cstdint>
#include <utility>

#include "core/model/trace.h"

namespace gpuscope::testing {

struct TraceBuilder {
  format::Scope& Scope(absl::string_view name, int64_t start_ns, int64_t end_ns,
                       uint32_t thread = 1) {
    format::Scope& scope = records.scopes.emplace_back();
    static_cast<format::Interval&>(scope) = {start_ns, end_ns - start_ns};
    scope.thread = thread;
    scope.site = records.sites.Intern({records.strings.Intern(name), 0, 0, 0});
    return scope;
  }

  // Returns its correlation id.
  uint64_t Launch(int64_t start_ns, int64_t end_ns, uint32_t thread = 1) {
    const uint64_t correlation = records.calls.size() + 1;
    records.calls.push_back(
        {{start_ns, end_ns - start_ns}, correlation, thread, records.strings.Intern("launch")});
    return correlation;
  }

  void Kernel(uint64_t correlation, int64_t start_ns, int64_t end_ns,
              std::initializer_list<const char*> captured_under = {}) {
    format::Shape shape;
    shape.name = records.strings.Intern("k");
    for (const char* name : captured_under) {
      shape.capture_path = records.paths.Intern({shape.capture_path, records.strings.Intern(name)});
    }
    records.operations.push_back(
        {{start_ns, end_ns - start_ns}, correlation, 0, records.shapes.Intern(shape)});
  }

  model::Trace Build() {
    model::MemoryLedger ledger;
    return model::BuildTrace({}, std::move(records), {}, ledger);
  }

  format::Records records;
};

}  // namespace gpuscope::testing
