#include "core/events/graph_scopes.h"

#include <utility>

#include "absl/algorithm/container.h"

namespace gpuscope::events {
namespace {

constexpr size_t kNodeBytes = 48;
constexpr size_t kNamesBytes = 160;
constexpr size_t kNameBytes = 48;  // a string and its allocation

}  // namespace

std::shared_ptr<GraphScopes::Names> GraphScopes::ShareNames(
    const std::vector<absl::string_view>& names) {
  if (names.empty()) return nullptr;
  if (last_shared_ != nullptr && absl::c_equal(names, last_shared_->names)) return last_shared_;
  size_t bytes = kNamesBytes;
  for (const absl::string_view name : names) bytes += kNameBytes + name.size();
  // Queued events hold names too, and eviction cannot free those, so they need a limit of their
  // own.
  if (name_bytes_ + bytes > budget_bytes_ / 4 * 5) {
    losses_.Add(base::Loss::kGraphNodeLimit);
    return nullptr;
  }
  name_bytes_ += bytes;
  last_shared_.reset(new Names{{names.begin(), names.end()}}, [this, bytes](Names* unused) {
    name_bytes_ -= bytes;
    delete unused;
  });
  return last_shared_;
}

void GraphScopes::Enqueue(const EventHeader& event,
                          const std::vector<absl::string_view>& open_scopes) {
  queued_.push_back({event.ticks, event.id, event.value, event.kind, ShareNames(open_scopes)});
}

void GraphScopes::ApplyBefore(uint64_t ticks) {
  absl::c_stable_sort(queued_, [](const Change& a, const Change& b) { return a.ticks < b.ticks; });
  auto change = queued_.begin();
  for (; change != queued_.end() && change->ticks < ticks; ++change) Apply(*change);
  queued_.erase(queued_.begin(), change);
  if (queued_.empty()) queued_.shrink_to_fit();
}

void GraphScopes::KeepQueueWithinBudget(uint64_t complete_ticks) {
  const size_t max_queued = budget_bytes_ / 4 / sizeof(Change);
  if (queued_.size() < max_queued && name_bytes_ <= budget_bytes_) return;
  ApplyBefore(complete_ticks);
  if (queued_.size() < max_queued / 2) return;
  // A clone may now be applied before the node that it copies.
  losses_.Add(base::Loss::kGraphNodeLimit);
  ApplyBefore(UINT64_MAX);
}

void GraphScopes::Apply(Change& change) {
  if (change.kind == EventKind::kGraphNodeDestroyed) {
    if (auto node = live_.extract(change.node)) destroyed_.insert(std::move(node));
    return;
  }
  // Instantiation reports each node twice: as created, under whatever scopes are open then, and as
  // a clone of the captured node. The captured node's scopes are the ones to keep.
  if (change.kind == EventKind::kGraphNodeCloned) change.names = Find(change.original);
  if (change.names == nullptr) {
    live_.erase(change.node);
  } else {
    live_[change.node] = std::move(change.names);
    KeepWithinBudget();
  }
}

void GraphScopes::KeepWithinBudget() {
  while ((live_.size() + destroyed_.size()) * kNodeBytes + name_bytes_ > budget_bytes_) {
    Nodes& victims = destroyed_.empty() ? live_ : destroyed_;
    if (victims.empty()) return;
    if (&victims == &live_) losses_.Add(base::Loss::kGraphNodeLimit);
    victims.erase(victims.begin());
  }
}

std::shared_ptr<GraphScopes::Names> GraphScopes::Find(uint64_t node) const {
  for (const Nodes* nodes : {&live_, &destroyed_}) {
    if (const auto found = nodes->find(node); found != nodes->end()) return found->second;
  }
  return nullptr;
}

uint32_t GraphScopes::PathOf(uint64_t node, Batch& batch) {
  const std::shared_ptr<Names> names = Find(node);
  if (names == nullptr) return 0;
  if (std::exchange(names->generation, batch.generation) != batch.generation) {
    names->path = 0;
    for (const absl::string_view name : names->names) {
      const uint32_t text =
          batch.records.strings.Intern(name.empty() ? format::kNamelessScope : name);
      names->path = batch.records.paths.Intern({names->path, text});
    }
  }
  return names->path;
}

}  // namespace gpuscope::events
