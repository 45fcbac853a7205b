// Everything that libgpuscope.so exports: the C interface, and the hooks that CUDA and NVTX call.
#include <atomic>

#include "absl/base/casts.h"
#include "core/base/host_guards.h"
#include "gpuscope/c_api.h"
#include "gpuscope/detail/inline_scope.h"
#include "runtime/nvtx/receiver.h"
#include "runtime/process/lifecycle.h"
#include "runtime/scopes/nvtx_forwarder.h"
#include "runtime/scopes/scopes.h"
#include "runtime/scopes/thread_records.h"

namespace {

namespace events = gpuscope::events;
namespace runtime = gpuscope::runtime;
using gpuscope::detail::Enabled;
using gpuscope::runtime::Recorder;

events::Event MakeEvent(events::EventKind kind, gpuscope_text name,
                        const gpuscope_arg* args = nullptr, size_t arg_count = 0,
                        const char* file = nullptr, uint32_t line = 0) {
  events::Event event(kind);
  event.name = events::View(name);
  if (args != nullptr) event.arguments = {args, arg_count};
  event.file = absl::NullSafeStringView(file);
  event.line = line;
  return event;
}

void RecordValue(events::EventKind kind, gpuscope_text name, const void* address, uint64_t value) {
  if (!Enabled()) return;
  events::Event event = MakeEvent(kind, name);
  event.id = reinterpret_cast<uintptr_t>(address);
  event.value = value;
  if (kind == events::EventKind::kTrackAlloc) return runtime::RecordEventWithStack(event);
  runtime::RecordEvent(event);
}

template <class Action>
void WithRecorder(Action action) {
  if (!Enabled()) return;
  gpuscope::base::RunCatchingExceptions([&] {
    if (Recorder* recorder = gpuscope::runtime::CurrentRecorder()) action(*recorder);
  });
}

bool WantsNvtx() { return Enabled() && !gpuscope::runtime::SkipsNvtx(); }

}  // namespace

extern "C" {

uint64_t gpuscope_scope_begin(gpuscope_text name, const char* file, uint32_t line,
                              const gpuscope_arg* args, size_t arg_count) {
  if (!Enabled()) return 0;
  events::Event event =
      MakeEvent(events::EventKind::kScopeBegin, name, args, arg_count, file, line);
  return runtime::BeginScope(event);
}

uint64_t gpuscope_site_begin(gpuscope_site* site, gpuscope_text name, const gpuscope_arg* args,
                             size_t arg_count) {
  if (!Enabled()) return 0;
  events::Event event = MakeEvent(events::EventKind::kScopeBegin, name, args, arg_count);
  return site == nullptr ? runtime::BeginScope(event) : runtime::BeginScopeAt(*site, event);
}

void gpuscope_scope_end(uint64_t token) {
  if (token != 0) runtime::EndScope(token);
}

uint64_t gpuscope_range_begin(gpuscope_text name, const char* file, uint32_t line,
                              const gpuscope_arg* args, size_t arg_count) {
  if (!Enabled()) return 0;
  events::Event event =
      MakeEvent(events::EventKind::kRangeBegin, name, args, arg_count, file, line);
  return runtime::BeginRange(event);
}

void gpuscope_range_end(uint64_t token) {
  if (token != 0) runtime::EndRange(token);
}

void gpuscope_mark(gpuscope_text name, const gpuscope_arg* args, size_t arg_count) {
  if (!Enabled()) return;
  events::Event event = MakeEvent(events::EventKind::kMark, name, args, arg_count);
  runtime::Mark(event);
}

void gpuscope_counter(gpuscope_text name, double value) {
  RecordValue(events::EventKind::kCounter, name, nullptr, absl::bit_cast<uint64_t>(value));
}

void gpuscope_track_alloc(gpuscope_text allocator, const void* address, uint64_t bytes) {
  RecordValue(events::EventKind::kTrackAlloc, allocator, address, bytes);
}

void gpuscope_track_free(gpuscope_text allocator, const void* address) {
  RecordValue(events::EventKind::kTrackFree, allocator, address, 0);
}

void gpuscope_start(void) {
  WithRecorder([](Recorder& recorder) { recorder.StartCapture(); });
}

void gpuscope_stop(void) {
  WithRecorder([](Recorder& recorder) { recorder.StopCapture(); });
}

int gpuscope_flush(void) {
  bool flushed = false;
  WithRecorder([&](Recorder& recorder) { flushed = recorder.Flush(); });
  return flushed ? 1 : 0;
}

void gpuscope_snapshot(gpuscope_text reason) {
  WithRecorder([&](Recorder& recorder) { recorder.Snapshot(events::View(reason)); });
}

void gpuscope_finish(void) { runtime::FinishRecording(); }

void gpuscope_finish_on_sigterm(void) { runtime::FinishRecordingOnSigterm(); }

void gpuscope_python_collection(const char* phase, int generation) {
  static std::atomic<uint64_t> token{0};  // Python runs one collection at a time
  if (absl::NullSafeStringView(phase) != "start") return gpuscope_scope_end(token.exchange(0));
  const gpuscope_arg argument{
      gpuscope::detail::ToText("generation"), GPUSCOPE_ARG_INT, {generation}};
  token = gpuscope_scope_begin(gpuscope::detail::ToText("gc"), nullptr, 0, &argument, 1);
}

// The driver calls this as CUDA starts, if CUDA_INJECTION64_PATH names this library.
GPUSCOPE_EXPORT int InitializeInjection(void) {
  if (auto* const earlier = runtime::HooksOfEarlierCopy().cuda) return earlier();
  WithRecorder(
      [](Recorder& recorder) { recorder.Attach(runtime::CuptiSession::AttachTime::kInjection); });
  return 1;
}

// Each module calls this at its first NVTX call, if NVTX_INJECTION64_PATH names this library.
GPUSCOPE_EXPORT int InitializeInjectionNvtx2(void* get_export_table) {
  if (auto* const earlier = runtime::HooksOfEarlierCopy().nvtx) return earlier(get_export_table);
  if (!WantsNvtx() || get_export_table == nullptr || runtime::IsForwarder(get_export_table))
    return 0;
  return runtime::InstallNvtxHandlers(get_export_table) ? 1 : 0;
}

// Each module also calls this, at its first call of an NVTX extension.
GPUSCOPE_EXPORT int InitializeInjectionNvtxExtension(void* module_info) {
  if (auto* const earlier = runtime::HooksOfEarlierCopy().nvtx_extension)
    return earlier(module_info);
  if (!WantsNvtx() || module_info == nullptr) return 0;
  return runtime::InstallNvtxExtensionHandlers(module_info) ? 1 : 0;
}

}  // extern "C"
