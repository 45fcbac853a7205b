#include "runtime/scopes/thread_records.h"

#include <pthread.h>

#include <atomic>

#include "absl/hash/hash.h"
#include "core/base/clock.h"
#include "core/base/host_guards.h"
#include "gpuscope/detail/inline_scope.h"
#include "runtime/stacks/stack_taker.h"

namespace {
gpuscope_cursor always_full = {nullptr, nullptr};
}

// The definition must repeat the declaration's TLS model, or this file would use the slower general
// one.
__thread gpuscope_cursor* gpuscope_cursor_v1 __attribute__((tls_model("initial-exec"))) =
    &always_full;

namespace gpuscope::runtime {
namespace {

std::atomic<BlockPool*> shared_pool{nullptr};
std::atomic<NameRegistry*> shared_names{nullptr};
std::atomic<StackTaker*> shared_stacks{nullptr};  // set whenever the pool is
std::atomic<uint64_t> last_range_id{0};
// By the threads of a forked child that gave up waiting for another to start its recorder.
std::atomic<uint64_t> dropped_while_starting{0};
void (*reconnect_after_fork)() = nullptr;
bool inline_scopes_allowed = true;

// A key's destructor runs after those of thread_local objects, which may therefore hold scopes.
pthread_key_t exit_key;
bool has_exit_key = false;

// Initial-exec, because the general model can allocate on first use.
__thread ThreadWriter writer __attribute__((tls_model("initial-exec")));

void RetireThread(void* /*unused*/) {
  gpuscope_cursor_v1 = &always_full;
  writer.Retire();
}

BlockPool* ConnectedPool() {
  BlockPool* const pool = shared_pool.load(std::memory_order_acquire);
  if (pool != nullptr || reconnect_after_fork == nullptr) return pool;
  base::RunCatchingExceptions(reconnect_after_fork);
  return shared_pool.load(std::memory_order_acquire);
}

// Runs `write(pool)`, then points the inline scope at whichever block the writer now has.
template <class Write>
uint64_t WithWriter(Write write) {
  BlockPool* const pool = ConnectedPool();
  if (pool == nullptr && reconnect_after_fork != nullptr) ++dropped_while_starting;
  if (pool == nullptr || !pool->usable()) return 0;
  gpuscope_cursor* const before = writer.cursor();
  const uint64_t ticks = write(*pool);
  if (writer.cursor() != before) {
    if (before == nullptr && has_exit_key) {
      const base::KeepErrno keep_errno;
      pthread_setspecific(exit_key, &always_full);
    }
    if (inline_scopes_allowed && base::ticks_are_cycles) gpuscope_cursor_v1 = writer.cursor();
  }
  return ticks;
}

}  // namespace

void ConnectThreads(BlockPool& pool, NameRegistry& names, StackTaker& stacks) {
  if (!has_exit_key) has_exit_key = pthread_key_create(&exit_key, RetireThread) == 0;
  shared_names.store(&names, std::memory_order_release);
  shared_stacks.store(&stacks, std::memory_order_release);
  shared_pool.store(&pool, std::memory_order_release);
  pool.losses.Add(base::Loss::kHostBufferFull, dropped_while_starting.exchange(0));
}

void DisconnectThreadsAfterFork(void (*reconnect)()) {
  shared_pool.store(nullptr, std::memory_order_relaxed);
  reconnect_after_fork = reconnect;
  dropped_while_starting = 0;
  gpuscope_cursor_v1 = &always_full;
  writer = {};
}

void ForbidInlineScopes() { inline_scopes_allowed = false; }

uint64_t RecordBegin(uint32_t name_id) {
  return WithWriter([&](BlockPool& pool) { return writer.WriteBegin(pool, name_id); });
}

uint64_t RecordEvent(events::Event& event) {
  if (const uint64_t ticks = TryAppendEvent(*gpuscope_cursor_v1, event)) return ticks;
  return WithWriter([&](BlockPool& pool) { return writer.WriteEvent(pool, event); });
}

void RecordEnd(events::Tag tag, uint64_t token) {
  if (detail::TryAppend(token << 8 | tag) != 0) return;
  // The end of a scope from before a fork is no reason to start recording in the child.
  if (shared_pool.load(std::memory_order_relaxed) == nullptr) return;
  WithWriter([&](BlockPool& pool) {
    writer.WriteEnd(pool, tag, token);
    return uint64_t{0};
  });
}

void RecordEventWithStack(events::Event& event) {
  if (ConnectedPool() == nullptr) return;
  StackTaker::Frames spill;
  shared_stacks.load(std::memory_order_acquire)->Take(cuda_api::CallRole::kOther, event, spill);
  RecordEvent(event);
  event.file = {};
}

void RecordCallStack(cuda_api::CallRole role, events::Event& event) {
  if (ConnectedPool() == nullptr) return;
  event.value = static_cast<uint64_t>(role);
  StackTaker::Frames spill;
  const bool taken = shared_stacks.load(std::memory_order_acquire)->Take(role, event, spill);
  if (taken || !event.name.empty()) RecordEvent(event);
  event.file = {};
}

void RecordLaunchStack(uint32_t correlation, absl::string_view kernel) {
  if (ConnectedPool() == nullptr) return;
  events::Event event(events::EventKind::kLaunchStack);
  event.correlation = correlation;
  // One function may launch hundreds of kernels.
  const auto group = static_cast<uint8_t>(absl::HashOf(kernel) % 16);
  StackTaker::Frames spill;
  StackTaker& stacks = *shared_stacks.load(std::memory_order_acquire);
  if (stacks.Take(cuda_api::CallRole::kLaunch, event, spill, group)) RecordEvent(event);
}

uint32_t RegisterName(const events::Name& entry) {
  NameRegistry* const names = shared_names.load(std::memory_order_acquire);
  return names == nullptr ? 0 : names->Intern(entry);
}

void CountLoss(base::Loss loss) {
  BlockPool* const pool = shared_pool.load(std::memory_order_acquire);
  if (pool != nullptr && pool->usable()) pool->losses.Add(loss);
}

uint64_t NewRangeId() { return last_range_id.fetch_add(1, std::memory_order_relaxed) + 1; }

}  // namespace gpuscope::runtime
