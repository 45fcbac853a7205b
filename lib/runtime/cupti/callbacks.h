// CUPTI callbacks for the few things that activity records do not show: stacks, polling waits,
// graphs, VMM, cudaProfilerStart and CUPTI's own failure. A plain launch has a callback only
// while its stack is sampled, or for a crash file.
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/base/loss.h"
#include "core/base/settings.h"
#include "core/cuda_api/calls.h"
#include "core/events/event.h"
#include "runtime/cupti/call_table.h"
#include "runtime/cupti/device_set.h"
#include "runtime/cupti/launch_sampler.h"
#include "runtime/cupti/launch_watch.h"
#include "runtime/cupti/library.h"
#include "runtime/cupti/poll_watch.h"
#include "runtime/cupti/problems.h"

namespace gpuscope::runtime {

// The hooks run inside the host's CUDA calls, and must not call CUDA or flush.
struct CuptiHooks {
  std::function<void()> profiler_start;
  std::function<void()> profiler_stop;
  std::function<void()> driver_started;
  std::function<void()> context_created;
  std::function<void()> graph_created;
  std::function<void(CUgraphNodeType type)> graph_node_created;
  std::function<void(const std::string& message)> fatal_error;
};

// What the handler of a watched call may use.
struct CallContext {
  const CuptiLibrary& cupti;
  const CuptiHooks& hooks;
};

class CuptiCallbacks {
 public:
  CuptiCallbacks(const CuptiLibrary& cupti, CuptiProblems& problems, base::LossCounters& losses,
                 CuptiHooks hooks, int64_t max_sampled_launches)
      : cupti_(cupti),
        problems_(problems),
        losses_(losses),
        hooks_(std::move(hooks)),
        launch_watch_(cupti),
        launch_sampler_(max_sampled_launches) {}

  // Becomes the process's one subscriber. This object must then never be destroyed.
  CUptiResult Subscribe();
  CUptiResult Unsubscribe() const { return cupti_.unsubscribe(subscriber_); }
  // Enables only the callbacks that the settings need. `calls` must outlive this object.
  absl::Status Enable(const CallTable& calls, const base::Settings& settings, bool whole_graphs);
  // These two are for one thread at a time, and stop early if `in_control` becomes false.
  // Switches the callbacks that serve only to take stacks, to see polls and to show a call that
  // hangs.
  void SwitchStacks(bool on, const std::atomic<bool>& in_control);
  // Switches the callbacks of launches as their sampling requires. Call it every few milliseconds.
  void SampleLaunches(bool wanted, const std::atomic<bool>& in_control);
  // Makes the next SampleLaunches begin as for a new capture.
  void RestartSampling() { launch_sampler_.Restart(); }
  // A lower bound on how many calls with such a callback have returned.
  uint64_t returned_calls() const { return returned_calls_; }

  // The devices on which a context was seen to be created.
  DeviceSet devices_with_context() const { return devices_with_context_; }

 private:
  using Handler = void (*)(const CallContext&, const CUpti_CallbackData&);
  enum class Purpose : uint8_t { kNone, kStack, kSampledStack, kPoll };
  struct Watch {
    Handler on_success = nullptr;
    cuda_api::CallRole role = cuda_api::CallRole::kOther;
    Purpose purpose = Purpose::kNone;
    absl::string_view name;  // empty unless it goes into a record
  };

  static Purpose PurposeOf(const KnownCall& call, const base::Settings& settings);
  void SwitchEach(Purpose purpose, bool on, const std::atomic<bool>& in_control) const;
  void SampleLaunch(const Watch& watch, const CUpti_CallbackData& call);

  static void CUPTIAPI Dispatch(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                const void* data);
  void OnCall(pb::CallDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call);
  void OnResource(CUpti_CallbackId id, const CUpti_ResourceData& resource);
  void OnContextCreated(CUcontext context);
  void OnGraphCreated() const;
  // Returns false if nothing was recorded.
  bool RecordGraphChange(events::EventKind kind, const CUpti_GraphData& graph);

  const CuptiLibrary& cupti_;
  CuptiProblems& problems_;
  base::LossCounters& losses_;
  const CuptiHooks hooks_;
  LaunchWatch launch_watch_;
  LaunchSampler launch_sampler_;
  PollWatch poll_watch_;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::array<std::vector<Watch>, 2> watches_;  // indexed like a CallTable
  bool samples_launches_ = false;              // whether their callbacks are on
  bool whole_graphs_ = false;
  std::atomic<uint64_t> returned_calls_{0};
  std::atomic<uint32_t> dropped_graph_changes_{0};
  std::atomic<DeviceSet> devices_with_context_{0};
};

}  // namespace gpuscope::runtime
