// The state of the simulated machine, all of it behind one lock.
//
// Nothing runs on a device. An operation gets its start and end when it is issued, from the times
// at which its stream and what that waits for become free; to wait is to sleep until such a time.
// Only a host function breaks this rule: see core/backlog.h.
#pragma once

#include <cupti_activity.h>

#include <atomic>
#include <bitset>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <vector>

#include "core/api_call.h"
#include "core/completion.h"
#include "core/settings.h"
#include "core/work.h"

namespace sim {

struct Stream;

// Each device has one context, its primary one. The device's address is that context's handle.
struct Device {
  uint32_t ordinal = 0;
  uint32_t physical_index = 0;
  std::atomic<uint32_t> context_id{0};  // 0 until the context exists.
  Stream* legacy_stream = nullptr;
  uint32_t next_stream_id = 13;
  uint64_t idle_at_ns = 0;
  uint64_t blocking_streams_idle_at_ns = 0;
  uint64_t used_bytes = 0;
  std::bitset<kMaxDevices> peer_access;  // By ordinal.
  struct Pool {
    bool created = false;
    uint64_t size_bytes = 0;
    uint64_t used_bytes = 0;
    uint64_t release_threshold_bytes = 0;
  } pool;

  CUcontext Context() { return reinterpret_cast<CUcontext>(this); }
};

// Positions in a graph's `nodes`.
using NodeSet = std::vector<size_t>;

struct Node {
  uint64_t id = 0;
  Work work;
  NodeSet dependencies;
  uint32_t lane = 0;  // Which of the captured streams it came from; 0 is the first.
};

struct Graph {
  uint32_t id = 0;
  bool executable = false;
  bool traceable_whole = false;  // GRAPH_TRACE was on when it was instantiated.
  Device* device = nullptr;
  std::deque<Node> nodes;  // In dependency order. Their addresses are their handles.
  std::vector<CUpti_ActivityMemory4> memory_steps;  // What each replay allocates and frees.
  Completion last_replay;
};

struct Capture {
  Graph* graph = nullptr;
  std::vector<Stream*> streams;  // The first one began it.
  std::thread::id owner;
  bool relaxed = false;
  bool invalidated = false;
};

struct Stream {
  Device* device = nullptr;
  uint32_t id = 0;
  bool non_blocking = false;
  int priority = 0;
  uint64_t idle_at_ns = 0;
  std::deque<Completion> queue;  // One entry for each call that may still be running.
  std::shared_ptr<Capture> capture;
  NodeSet frontier;                           // What the next captured node will depend on.
  std::vector<CUgraphNode> frontier_handles;  // Lent out by cuStreamGetCaptureInfo.

  bool IsLegacy() const { return device->legacy_stream == this; }
};

struct Event {
  Device* device = nullptr;
  uint32_t id = 0;
  bool timed = true;
  uint64_t sync_id = 0;  // Of the latest record; 0 if there has been none.
  Completion done;
  std::weak_ptr<Capture> capture;
  NodeSet frontier;
};

// A range of addresses that CUDA knows about.
struct Region {
  enum class Source { kMalloc, kPool, kGraph, kRegistered, kReserved };

  Source source = Source::kMalloc;
  CUpti_ActivityMemoryKind kind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  uint64_t bytes = 0;
  Device* device = nullptr;
};

// What cuMemCreate makes. It lasts until its handle is released and all its mappings are gone.
struct PhysicalMemory {
  Device* device = nullptr;
  uint64_t bytes = 0;
  bool released = false;
  int mapping_count = 0;
};

struct Mapping {
  PhysicalMemory* memory = nullptr;
  uint64_t bytes = 0;
};

// Owns objects whose addresses serve as handles, and refuses any other address.
template <typename T>
class Handles {
 public:
  T& Add() {
    auto object = std::make_unique<T>();
    const void* handle = object.get();
    return *objects_.emplace(handle, std::move(object)).first->second;
  }
  T& Get(const void* handle) {
    const auto found = objects_.find(handle);
    Require(found != objects_.end(), CUDA_ERROR_INVALID_HANDLE);
    return *found->second;
  }
  void Remove(const void* handle) { objects_.erase(handle); }
  auto begin() const { return objects_.begin(); }
  auto end() const { return objects_.end(); }

 private:
  std::unordered_map<const void*, std::unique_ptr<T>> objects_;
};

struct Machine {
  std::deque<Device> devices;
  Handles<Stream> streams;
  Handles<Event> events;
  Handles<Graph> graphs;
  Handles<PhysicalMemory> physical_memory;
  std::unordered_map<const void*, uint64_t> node_ids;
  std::vector<std::shared_ptr<Capture>> captures;
  std::map<uintptr_t, Region> regions;
  std::map<uintptr_t, Mapping> mappings;
  std::vector<uint32_t> free_event_ids;  // Event ids are reused.
  uint32_t last_context_id = 0;
  uint32_t last_event_id = 0;
  uint32_t last_graph_id = 0;
  uint64_t last_sync_id = 0;
  uint64_t kernel_count = 0;
};

// Holds the machine's lock. Whatever blocks or runs client code is deferred until it is released.
class Transaction {
 public:
  Transaction();
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  Machine* operator->() const { return machine_; }

  // Actions run in the order given, even if the call then fails. They must not throw.
  void Defer(std::function<void()> action);
  void BlockUntil(const Completion& done);

 private:
  Machine* machine_;
  std::vector<std::function<void()>> deferred_;
};

}  // namespace sim
