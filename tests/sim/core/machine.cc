#include "core/machine.h"

#include <utility>

namespace sim {
namespace {

std::mutex machine_mutex;

Machine* GetMachine() {
  static auto* const machine = new Machine;
  return machine;
}

}  // namespace

Transaction::Transaction() : machine_(GetMachine()) { machine_mutex.lock(); }

Transaction::~Transaction() {
  machine_mutex.unlock();
  for (const auto& action : deferred_) action();
}

void Transaction::Defer(std::function<void()> action) { deferred_.push_back(std::move(action)); }

void Transaction::BlockUntil(const Completion& done) {
  Defer([done] { done.Wait(); });
}

}  // namespace sim
