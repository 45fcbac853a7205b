// One process's recording: its buffers, its CUPTI session and its threads.
#pragma once

#include <atomic>

#include "absl/status/status.h"
#include "core/base/settings.h"
#include "runtime/buffer/name_registry.h"
#include "runtime/buffer/thread_writer.h"
#include "runtime/capture/controller.h"
#include "runtime/capture/schedule.h"
#include "runtime/cupti/session.h"
#include "runtime/process/flusher.h"
#include "runtime/stacks/stack_taker.h"

namespace gpuscope::runtime {

// Whether stacks are to have Python frames.
bool ReadsPython(const base::Settings& settings);

// Never destroyed: other threads and CUPTI's callbacks may be using it until the process ends.
class Recorder {
 public:
  // `at_exit` calls FinishGpu on the process's recorder.
  Recorder(const base::Settings& settings, NameRegistry& names, void (*at_exit)(), bool forked);

  absl::Status StartThreads();
  void Attach(CuptiSession::AttachTime when);
  bool may_have_used_cupti() const { return cupti_.may_have_used_cupti(); }

  void StartCapture();
  void StopCapture();
  bool Flush();
  void Snapshot(absl::string_view reason);
  LiveFeed& live() { return flusher_.live(); }

  // The two steps of exit, each with a deadline. FinishGpu must come before CUDA's own teardown.
  // FinishFiles comes as late as it can, to take in the scopes of static destructors.
  void FinishGpu();
  void FinishFiles();

 private:
  // Exit and a signal can each end the process, and neither may do so halfway through the other.
  struct ExitStep {
    // True for the first caller. Later ones wait for `done`, with a deadline.
    bool Claim();

    std::atomic<bool> begun{false};
    std::atomic<bool> done{false};
  };

  CuptiHooks MakeHooks();
  void EndProcess();

  const base::Settings& settings_;
  NameRegistry& names_;
  void (*const at_exit_)();
  BlockPool pool_;
  Schedule schedule_;
  StackTaker stacks_;
  CuptiSession cupti_;
  Flusher flusher_;
  Controller controller_;
  std::atomic<bool> attaching_{false};
  std::atomic<bool> ever_started_{false};
  std::atomic<bool> refused_start_{false};
  std::atomic<bool> has_context_{false};
  ExitStep gpu_finish_;
  ExitStep files_finish_;
};

}  // namespace gpuscope::runtime
