#include "runtime/scopes/scopes.h"

#include <new>

#include "runtime/scopes/nvtx_forwarder.h"
#include "runtime/scopes/thread_records.h"

namespace gpuscope::runtime {
namespace {

bool forwarding = false;

// The token of a scope that only the other tool knows of. No tick count is this small.
constexpr uint64_t kOnlyForwarded = 1;

// While forwarding, a range has two ids, and its token is the address of this pair.
struct ForwardedRange {
  uint64_t ours;
  uint64_t theirs;
};

uint64_t ForwardIfAsked(absl::string_view name, uint64_t token) {
  if (!forwarding) return token;
  ForwardPush(name);
  return token != 0 ? token : kOnlyForwarded;
}

}  // namespace

void ForwardScopesToNvtx() {
  forwarding = true;
  ForbidInlineScopes();
}

uint64_t BeginScope(events::Event& event) { return ForwardIfAsked(event.name, RecordEvent(event)); }

uint64_t BeginScopeAt(gpuscope_site& site, events::Event& event) {
  const absl::string_view name = event.name;
  event.name_id = __atomic_load_n(&site.id, __ATOMIC_ACQUIRE);
  if (event.name_id == 0) {
    event.file = absl::NullSafeStringView(site.file);
    event.line = site.line;
    event.name_id = RegisterName({name, event.file, site.line});
    // With the registry full, the name goes into every record.
    if (event.name_id == 0) return BeginScope(event);
    __atomic_store_n(&site.id, event.name_id, __ATOMIC_RELEASE);
  }
  event.name = event.file = {};
  return ForwardIfAsked(name,
                        event.arguments.empty() ? RecordBegin(event.name_id) : RecordEvent(event));
}

void EndScope(uint64_t token) {
  if (forwarding) ForwardPop();
  if (token != kOnlyForwarded) RecordEnd(events::kEnd, token);
}

uint64_t BeginRange(events::Event& event) {
  auto* const both = forwarding ? new (std::nothrow) ForwardedRange : nullptr;
  if (forwarding && both == nullptr) {
    CountLoss(base::Loss::kHostBufferFull);
    return 0;
  }
  event.id = NewRangeId();
  const uint64_t id = RecordEvent(event) != 0 ? event.id : 0;
  if (both == nullptr) return id;
  *both = {id, ForwardRangeStart(event.name)};
  return reinterpret_cast<uintptr_t>(both);
}

void EndRange(uint64_t token) {
  if (forwarding) {
    const auto* const both = reinterpret_cast<ForwardedRange*>(token);
    ForwardRangeEnd(both->theirs);
    token = both->ours;
    delete both;
  }
  if (token != 0) RecordEnd(events::kRangeEnd, token);
}

void Mark(events::Event& event) {
  RecordEvent(event);
  if (forwarding) ForwardMark(event.name);
}

}  // namespace gpuscope::runtime
