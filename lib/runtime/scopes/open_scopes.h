// Pairs the begins and ends of scopes and ranges, and holds those that are still open.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "core/base/loss.h"
#include "runtime/scopes/scope_rows.h"

namespace gpuscope::runtime {

class OpenScopes {
 public:
  // Finished scopes go to `rows`.
  OpenScopes(size_t budget_bytes, ScopeRows& rows, base::LossCounters& losses)
      : budget_bytes_(budget_bytes), rows_(rows), losses_(losses) {}

  // The calls that follow are about this thread.
  void SelectThread(uint32_t thread);
  void Begin(BegunScope&& scope);
  // An end with no begin is ignored: the begin came before a fork, or was counted as dropped.
  void End(Tag tag, uint64_t token, int64_t end_ns);
  void ExitThread();
  // Outermost first. The views last until the next change.
  std::vector<absl::string_view> Names() const;

  // Call after each pass over all threads.
  void MatchEarlyEnds();

  // Adds a row for each open scope and range.
  void Restate(ScopeRows& rows, int64_t until_ns) const;

 private:
  // A range's end can be read before its begin, which another thread wrote.
  struct EarlyEnd {
    uint64_t id;
    int64_t end_ns;
    uint32_t thread;
    bool retried;
  };

  bool MakeRoom(const BegunScope& scope);
  bool EndRange(const EarlyEnd& end);
  void RemoveFromStack(std::vector<BegunScope>::iterator scope);

  const size_t budget_bytes_;
  ScopeRows& rows_;
  base::LossCounters& losses_;
  size_t bytes_ = 0;
  absl::flat_hash_map<uint32_t, std::vector<BegunScope>> stacks_;
  uint32_t thread_ = 0;
  std::vector<BegunScope>* stack_ = nullptr;      // thread_'s
  absl::btree_map<uint64_t, BegunScope> ranges_;  // by id, so oldest first
  std::vector<EarlyEnd> early_ends_;
};

}  // namespace gpuscope::runtime
