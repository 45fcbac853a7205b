// The process's one attachment to CUPTI. It never calls cuptiFinalize, which races with threads
// inside CUDA.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "core/base/clock.h"
#include "core/base/loss.h"
#include "core/base/settings.h"
#include "core/events/crash_layout.h"
#include "core/events/trace_clock.h"
#include "runtime/cupti/activity/buffers.h"
#include "runtime/cupti/activity/switches.h"
#include "runtime/cupti/call_table.h"
#include "runtime/cupti/callbacks.h"
#include "runtime/cupti/cuda_driver.h"
#include "runtime/cupti/graph_defects.h"
#include "runtime/cupti/hardware_trace.h"
#include "runtime/cupti/library.h"
#include "runtime/cupti/problems.h"
#include "runtime/cupti/takeover_watch.h"
#include "trace.pb.h"

namespace gpuscope::runtime {

inline constexpr int64_t kCuptiFlushPeriodNs = 250 * base::kMillisecondNs;

// Thread-safe. CUPTI's callbacks refer to it, so once attached it must never be destroyed.
class CuptiSession {
 public:
  // `wanted` says whether work should be traced now. Of the hooks, the caller sets only
  // profiler_start, profiler_stop and context_created.
  CuptiSession(const base::Settings& settings, const BufferLimits& limits,
               int64_t max_sampled_launches, events::LiveCounters& counters, CuptiHooks hooks,
               std::function<bool()> wanted);

  enum class AttachTime { kInjection, kBeforeCuda, kAfterCuda };
  // Only the first call acts. On failure it says why, once. It uses the loader, so it is for a
  // thread that is loading this library, or has just had the driver do so.
  void Attach(AttachTime when);
  // For the end of a process that never attached: says so if it used CUDA all the same, or if it
  // has no driver. It uses the loader.
  void ExplainWhyNotAttached();
  // Fills in the driver's version, which cannot be asked for during injection.
  void LearnDriverVersion();

  // Switches tracing to match `wanted`, where this version can, and switches the sampling of
  // launches. Returns false if another thread's switch kept it waiting for over a second.
  bool Reconcile();
  // Call before Reconcile, so that the capture has the stacks of its first launches.
  void NoteCaptureStarted() { callbacks_.RestartSampling(); }

  // Asks for the buffers whose work has finished, and collects the count of dropped records.
  // Returns false if it could not ask.
  bool Flush();
  // Counts the records that CUPTI has dropped, if it was ever refused a buffer. Call before a
  // capture starts or stops, so that they are counted on the right side of that.
  void CountRefusedRecords();
  bool ever_refused_buffer() const { return ever_refused_buffer_; }
  // Whether to flush now, ahead of the period. For the controller.
  bool NeedsFlush() {
    return buffers_.TakeRanLow() || (in_control_ && takeover_.clock_was_replaced());
  }
  // Gives running work two seconds to finish, then takes whatever CUPTI has.
  void FlushForExit();
  // Begins a flush that also returns the records of running work, which then never gets its times.
  // It runs on a thread of its own, since the call may wait for the GPU. Returns false if no flush
  // was begun.
  bool StartForcedFlush(ForceReason why);
  uint64_t forced_flushes_begun() const { return forced_flushes_begun_; }
  // A forced flush is over once its buffers have been returned, or the wait for them has run out.
  uint64_t forced_flushes_over() const { return forced_flushes_over_; }
  // No CUPTI call is begun after this.
  void Close() { usable_ = in_control_ = false; }

  // Runs `read`, which walks a buffer, unless CUPTI can no longer be called. If CUPTI fails
  // meanwhile, its fatal-error callback waits for `read`, since CUPTI may then free the names that
  // its records point at.
  template <class Read>
  bool WhileUsable(Read read) {
    ++readers_;
    const absl::Cleanup leave = [&] { --readers_; };
    if (!usable_) return false;
    read();
    return true;
  }

  // Reads CUPTI's clock together with the tick counter and the monotonic clock. For the flusher.
  events::ClockReading ReadClocks();
  pb::Cupti Describe() const;

  bool attempted() const { return attempted_; }
  // Whether CUPTI may have been called, so that a forked child cannot use it.
  bool may_have_used_cupti() const { return attempted_ && !found_no_driver_; }
  bool CudaHasShutDown() const { return loaded_ && driver_.HasShutDown(); }
  bool traces_calls() const { return in_control_ && !settings_.left_out.Has(base::Detail::kCalls); }
  bool usable() const { return usable_; }
  // There is a driver, but CUPTI could not be attached, was taken over or has shut itself down.
  bool failed() const { return failed_; }
  // Since when another profiler may have had the records; UINT64_MAX if none has.
  uint64_t taken_over_ticks() const { return taken_over_ticks_; }
  DeviceSet devices_with_context() const { return callbacks_.devices_with_context(); }
  ActivityBuffers& buffers() { return buffers_; }
  // These two are set before a buffer can be returned.
  const CuptiLibrary& library() const { return cupti_; }
  const CallTable& calls() const { return calls_; }

 private:
  static void CUPTIAPI OnBufferRequested(uint8_t** data, size_t* bytes, size_t* max_records);
  static void CUPTIAPI OnBufferCompleted(CUcontext, uint32_t, uint8_t* data, size_t,
                                         size_t valid_bytes);

  CuptiHooks CompleteHooks(CuptiHooks hooks);
  void OnFatalError(const std::string& message);
  absl::Status TryAttach(AttachTime when);
  absl::Status SetUp(AttachTime when);
  void Detach();
  bool Dump(CUpti_ActivityKind kind);
  bool EnableWholeGraphs(AttachTime when);
  void WarnAboutVersion() const;
  int64_t NowNs();
  // Returns false if CUPTI could not be flushed.
  bool FlushAll(bool forced);
  void CountDroppedRecords();
  void CheckForLostRecords();
  void YieldToOtherProfiler(absl::string_view evidence);
  bool CanPause() const;
  void SwitchAndUnlock();

  const base::Settings& settings_;
  base::LossCounters& losses_;
  std::atomic<uint64_t>& buffers_lent_;
  const std::function<bool()> wanted_;
  ActivityBuffers buffers_;
  CudaDriver driver_;
  CuptiLibrary cupti_;
  CallTable calls_;
  CuptiProblems problems_;
  CuptiCallbacks callbacks_;
  ActivitySwitches switches_;
  TakeoverWatch takeover_;
  GraphDefects graph_defects_;
  HardwareTrace hardware_trace_;

  std::atomic<bool> attempted_{false};
  std::atomic<bool> loaded_{false};  // publishes driver_, cupti_ and calls_
  std::atomic<bool> found_no_driver_{false};
  std::atomic<bool> usable_{false};
  std::atomic<bool> in_control_{false};  // usable, and no other profiler has taken over
  std::atomic<uint64_t> taken_over_ticks_{UINT64_MAX};
  std::atomic<bool> failed_{false};
  std::atomic<bool> whole_graphs_{false};
  std::atomic<bool> forcing_for_exit_{false};
  std::atomic<bool> refused_buffer_{false};
  std::atomic<bool> ever_refused_buffer_{false};
  std::atomic<bool> counting_dropped_{false};  // a lock, never waited for without a deadline
  std::atomic<bool> has_context_{false};
  std::atomic<bool> devices_dumped_{false};
  std::atomic<int> readers_{0};
  std::atomic<ForceReason> forced_flush_reason_{ForceReason::kNotForced};
  std::atomic<uint64_t> forced_flushes_begun_{0};
  std::atomic<uint64_t> forced_flushes_over_{0};
  // Guards switches_ and the two below, and is never waited for without a deadline. Attach holds it
  // from the start: the program must not get to run while another thread is still switching tracing
  // on.
  std::atomic<bool> switching_{true};
  bool tracing_ = false;
  bool was_paused_ = false;
  std::atomic<uint32_t> driver_version_{0};
};

}  // namespace gpuscope::runtime
