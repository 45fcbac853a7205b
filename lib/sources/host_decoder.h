// Turns the records in threads' blocks into rows, on the flusher.
#pragma once

#include <cstdint>

#include "buffer/block_reader.h"
#include "buffer/name_registry.h"
#include "sources/batch.h"
#include "sources/graph_scopes.h"
#include "sources/open_calls.h"
#include "sources/open_scopes.h"
#include "sources/scope_rows.h"
#include "sources/stack_rows.h"
#include "sources/thread_names.h"

namespace gpuscope::sources {

class HostDecoder final : public buffer::RecordVisitor {
 public:
  HostDecoder(const buffer::NameRegistry& names, const buffer::NameRegistry& stacks,
              size_t open_scope_bytes, GraphScopes& graph_scopes, base::LossCounters& losses,
              Batch& batch);

  void OnThread(uint32_t thread) override;
  void OnBegin(uint32_t name_id, uint64_t ticks) override;
  void OnEnd(buffer::Tag tag, uint64_t token, uint64_t ticks) override;
  void OnEvent(const buffer::EventView& event) override;
  void OnThreadExit(absl::string_view name) override;

  // Call after each pass over all threads.
  void FinishPass() { open_.MatchEarlyEnds(); }

  void ForgetOpenCalls() { open_calls_.Clear(); }

  // Completes the batch with thread names, and returns the scopes and calls that are open. The
  // batch must be cleared before the next record is read.
  format::Records FinishBatch(int64_t until_ns);

 private:
  BegunScope Begun(const buffer::EventView& event, pb::ScopeKind kind, buffer::Tag closed_by,
                   uint64_t token);
  void AddCallStack(const buffer::EventView& event);
  void AddMemoryEvent(const buffer::EventView& event, pb::MemoryKind kind, pb::MemoryAction action);

  const buffer::NameRegistry& names_;
  const buffer::NameRegistry& stack_registry_;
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

}  // namespace gpuscope::sources
