#include "core/events/graph_scopes.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "core/format/graph_edges.h"

namespace gpuscope::events {
namespace {

using format::GraphOfNode;
using format::PositionOfNode;

constexpr size_t kNodeBytes = 48;
constexpr size_t kCapturedBytes = 208;  // with its allocations, but not their text

}  // namespace

bool GraphScopes::Captured::IsSameAs(const ScopeView& scope) const {
  return name == scope.name && argument_bytes == scope.argument_bytes &&
         around_capture == scope.around_capture;
}

std::shared_ptr<GraphScopes::Captured> GraphScopes::Share(const std::vector<ScopeView>& scopes) {
  if (scopes.empty()) return nullptr;
  for (size_t depth = 0; depth < scopes.size(); ++depth) {
    ScopeView scope = scopes[depth];
    // One long text, such as a prompt, must not push out the scopes of other nodes.
    const bool is_too_long = scope.argument_bytes.size() > budget_bytes_ / 64;
    if (is_too_long) scope.argument_bytes = {};
    if (depth < last_chain_.size() && last_chain_[depth]->IsSameAs(scope)) continue;
    last_chain_.resize(depth);
    const bool fits = ExtendLastChain(scope);
    if (!fits || (is_too_long && !scope.around_capture)) losses_.Add(base::Loss::kGraphNodeLimit);
    if (!fits) return nullptr;
  }
  return last_chain_[scopes.size() - 1];
}

bool GraphScopes::ExtendLastChain(const ScopeView& scope) {
  const size_t bytes = kCapturedBytes + scope.name.size() + scope.argument_bytes.size();
  // Queued events hold scopes too, and eviction cannot free those, so they need a limit of their
  // own.
  if (scope_bytes_ + bytes > budget_bytes_ / 4 * 5) return false;
  scope_bytes_ += bytes;
  std::shared_ptr<Captured> captured(new Captured, [this, bytes](Captured* unused) {
    scope_bytes_ -= bytes;
    delete unused;
  });
  if (!last_chain_.empty()) captured->outer = last_chain_.back();
  captured->name = std::string(scope.name);
  captured->argument_bytes = std::string(scope.argument_bytes);
  captured->depth = static_cast<uint16_t>(last_chain_.size());
  captured->around_capture = scope.around_capture;
  captured->has_inner_arguments =
      (!scope.around_capture && !scope.argument_bytes.empty()) ||
      (captured->outer != nullptr && captured->outer->has_inner_arguments);
  last_chain_.push_back(std::move(captured));
  return true;
}

void GraphScopes::Enqueue(const EventHeader& event, const std::vector<ScopeView>& open_scopes) {
  highest_node_ = std::max(highest_node_, event.id);
  queued_.push_back(
      {{event.id, event.value, event.line, event.kind, static_cast<NodeWork>(event.extra)},
       event.ticks,
       Share(open_scopes)});
}

void GraphScopes::NoteUpdate(const EventHeader& event, uint64_t correlation) {
  const auto executable = static_cast<uint32_t>(event.id);
  if (executable == GraphUpdates::kUnknownGraph) {
    return updates_.AddUnknown(GraphOfNode(highest_node_));
  }
  updates_.Add(executable, static_cast<uint32_t>(event.value), correlation);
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
  if (queued_.size() < max_queued && scope_bytes_ <= budget_bytes_) return;
  ApplyBefore(complete_ticks);
  if (queued_.size() < max_queued / 2) return;
  // A clone may now be applied before the node that it copies.
  losses_.Add(base::Loss::kGraphNodeLimit);
  std::vector<uint32_t> graphs;
  graphs.reserve(queued_.size());
  for (const Change& change : queued_) graphs.push_back(GraphOfNode(change.node));
  ApplyBefore(UINT64_MAX);
  for (const uint32_t graph : graphs) topology_.Forget(graph);
}

void GraphScopes::Apply(Change& change) {
  topology_.Apply(change);
  if (change.kind == EventKind::kGraphEdgeCreated || change.kind == EventKind::kGraphEdgeDestroyed)
    return KeepWithinBudget();
  if (change.kind == EventKind::kGraphNodeDestroyed) {
    if (auto node = live_.extract(change.node)) destroyed_.insert(std::move(node));
    return;
  }
  // Instantiation reports each node twice: as created, under whatever scopes are open then, and as
  // a clone of the captured node. The captured node's scopes are the ones to keep.
  if (change.kind == EventKind::kGraphNodeCloned) {
    change.scopes = Find(change.other);
    ids_give_positions_ &= PositionOfNode(change.node) == PositionOfNode(change.other);
  }
  if (change.scopes == nullptr) {
    live_.erase(change.node);
  } else {
    live_[change.node] = std::move(change.scopes);
  }
  KeepWithinBudget();
}

void GraphScopes::KeepWithinBudget() {
  while ((live_.size() + destroyed_.size()) * kNodeBytes + scope_bytes_ + updates_.MemoryBytes() +
             topology_.MemoryBytes() >
         budget_bytes_) {
    Nodes& victims = destroyed_.empty() ? live_ : destroyed_;
    if (victims.empty()) return;
    if (&victims == &live_) losses_.Add(base::Loss::kGraphNodeLimit);
    highest_evicted_node_ = std::max(highest_evicted_node_, victims.begin()->first);
    victims.erase(victims.begin());
  }
}

std::shared_ptr<GraphScopes::Captured> GraphScopes::Find(uint64_t node) const {
  for (const Nodes* nodes : {&live_, &destroyed_}) {
    if (const auto found = nodes->find(node); found != nodes->end()) return found->second;
  }
  return nullptr;
}

void GraphScopes::AddToBatch(Captured& innermost, Batch& batch) {
  std::vector<Captured*> missing;  // innermost first
  for (Captured* scope = &innermost; scope != nullptr && scope->generation != batch.generation;
       scope = scope->outer.get()) {
    missing.push_back(scope);
  }
  format::Records& records = batch.records;
  for (; !missing.empty(); missing.pop_back()) {
    Captured& scope = *missing.back();
    scope.generation = batch.generation;
    const uint32_t name =
        records.strings.Intern(scope.name.empty() ? format::kNamelessScope : scope.name);
    scope.path = records.paths.Intern({scope.outer == nullptr ? 0 : scope.outer->path, name});
    scope.arguments = scope.outer == nullptr ? 0 : scope.outer->arguments;
    for (absl::string_view rest = scope.argument_bytes; !rest.empty();) {
      const format::Argument argument = InternArgument(TakeArgument(rest), records.strings);
      scope.arguments = records.captured_arguments.Intern(
          {argument.value, scope.arguments, argument.key, scope.depth, argument.type,
           static_cast<uint16_t>(scope.around_capture)});
    }
  }
}

// An update gives each node the scopes of the node at its position in the other graph. If that one
// is not known, the node keeps its names, but not its arguments, which may be out of date.
void GraphScopes::Describe(uint64_t node, uint64_t correlation, Batch& batch,
                           format::Shape& shape) {
  topology_.Restate(node, batch);
  const std::optional<uint32_t> source = updates_.SourceAt(GraphOfNode(node), correlation);
  const bool knows_source = source && *source != GraphUpdates::kUnknownGraph && ids_give_positions_;
  const uint64_t source_node = knows_source ? format::NodeAt(*source, PositionOfNode(node)) : 0;
  std::shared_ptr<Captured> scopes = knows_source ? Find(source_node) : nullptr;
  const bool is_current = !source || scopes != nullptr;
  if (scopes == nullptr) scopes = Find(node);
  if (scopes == nullptr) return;
  AddToBatch(*scopes, batch);
  shape.capture_path = scopes->path;
  if (is_current) {
    shape.capture_arguments = scopes->arguments;
  } else if (knows_source && source_node <= highest_evicted_node_ && scopes->has_inner_arguments) {
    losses_.Add(base::Loss::kGraphNodeLimit);
  }
}

}  // namespace gpuscope::events
