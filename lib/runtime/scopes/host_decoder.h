// Turns the records in host threads' blocks into rows, on the flusher thread.
#pragma once

#include <cstdint>

#include "runtime/buffer/batch.h"
#include "runtime/buffer/block_reader.h"
#include "runtime/buffer/name_registry.h"
#include "runtime/scopes/graph_scopes.h"
#include "runtime/scopes/open_calls.h"
#include "runtime/scopes/open_scopes.h"
#include "runtime/scopes/scope_rows.h"
#include "runtime/scopes/thread_names.h"
#include "runtime/stacks/stack_rows.h"

namespace gpuscope::runtime {

class HostDecoder final : public RecordVisitor {
 public:
  HostDecoder(const NameRegistry& names, const NameRegistry& stacks, size_t open_scope_bytes,
              GraphScopes& graph_scopes, base::LossCounters& losses, Batch& batch);

  void OnThread(uint32_t thread) override;
  void OnBegin(uint32_t name_id, uint64_t ticks) override;
  void OnEnd(Tag tag, uint64_t token, uint64_t ticks) override;
  void OnEvent(const EventView& event) override;
  void OnThreadExit(absl::string_view name) override;

  // Call after each pass over all threads.
  void FinishPass() { open_.MatchEarlyEnds(); }

  void ForgetOpenCalls() { open_calls_.Clear(); }

  // Completes the batch with thread names, and returns the scopes and calls that are open. The
  // batch must be cleared before the next record is read.
  format::Records FinishBatch(int64_t until_ns);

 private:
  BegunScope MakeBegunScope(const EventView& event, pb::ScopeKind kind, Tag closed_by,
                            uint64_t token);
  void AddCallStack(const EventView& event);
  void AddMemoryEvent(const EventView& event, pb::MemoryKind kind, pb::MemoryAction action);

  const NameRegistry& names_;
  const NameRegistry& stack_registry_;
  GraphScopes& graph_scopes_;
  base::LossCounters& losses_;
  Batch& batch_;
  ScopeRows rows_;
  StackRows stacks_;
  OpenScopes open_;
  OpenCalls open_calls_;
  ThreadNames thread_names_;
  uint32_t thread_ = 0;
};

}  // namespace gpuscope::runtime
