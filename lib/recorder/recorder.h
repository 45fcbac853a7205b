// One process's recording: its buffers, its CUPTI session and its threads.
#pragma once

#include <atomic>

#include "absl/status/status.h"
#include "base/settings.h"
#include "buffer/name_registry.h"
#include "buffer/thread_writer.h"
#include "recorder/controller.h"
#include "recorder/flusher.h"
#include "recorder/schedule.h"
#include "sources/cupti_session.h"
#include "sources/stack_taker.h"

namespace gpuscope::recorder {

// Never destroyed: other threads and CUPTI's callbacks may be using it until the process ends.
class Recorder {
 public:
  // `at_exit` calls FinishGpu on the process's recorder.
  Recorder(const base::Settings& settings, buffer::NameRegistry& names, void (*at_exit)());

  absl::Status StartThreads();
  void Attach(sources::CuptiSession::Occasion occasion);
  bool has_met_cuda() const { return cupti_.attempted(); }

  void StartCapture();
  void StopCapture();
  bool Flush();
  void Snapshot(absl::string_view reason);
  LiveFeed& live() { return flusher_.live(); }

  // The two steps of exit. The first must come before CUDA's own teardown; the second comes as late
  // as it can, to take in the scopes of static destructors. Each has a deadline.
  void FinishGpu();
  void FinishFiles();

 private:
  sources::CuptiHooks MakeHooks();

  const base::Settings& settings_;
  buffer::NameRegistry& names_;
  void (*const at_exit_)();
  buffer::BlockPool pool_;
  Schedule schedule_;
  sources::StackTaker stacks_;
  sources::CuptiSession cupti_;
  Flusher flusher_;
  Controller controller_;
  std::atomic<bool> ever_started_{false};
  std::atomic<bool> refused_start_{false};
  std::atomic<bool> has_context_{false};
  std::atomic<bool> gpu_finished_{false};
};

}  // namespace gpuscope::recorder
