#include "support/outcomes/kineto_writer.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "support/sandbox.h"

namespace gpuscope::testing::outcomes {
namespace {

// Kineto's stream 7 is the legacy default stream, which the model does not have.
int StreamId(int stream) { return 20 + stream; }

class KinetoEvents {
 public:
  explicit KinetoEvents(int rank)
      : pid_(4000 + 100 * rank), origin_ns_(5000 * kMs + 137 * kMs * rank) {}

  void Add(const HostSpan& span) {
    const int thread = pid_ + span.thread;
    switch (span.kind) {
      case HostSpan::kScope:
        return Event("user_annotation", span.name, pid_, thread, span, "");
      case HostSpan::kFunction:
        return Event("python_function", span.name, pid_, thread, span, "");
      case HostSpan::kLoading:
        return Event("overhead", span.name, -1, 0, span, "");
      case HostSpan::kCall:
        return Event("cuda_runtime", span.name, pid_, thread, span,
                     absl::StrCat(R"("correlation":)", span.correlation));
    }
  }

  void Add(const GpuSpan& span) {
    const Action& action = span.action;
    const int device = DeviceOf(action.stream);
    const int stream = StreamId(action.stream);
    const std::string place = Place(device, stream, span.correlation);
    if (action.kind == Action::kKernel || action.kind == Action::kCollective) {
      const int blocks = action.kind == Action::kKernel ? 2048 : 16;
      return Event("kernel", action.name, device, stream, span,
                   absl::StrCat(place, R"(,"grid":[)", blocks, R"(,1,1],"block":[256,1,1])"));
    }
    const char* const memory = action.memory == Memory::kPinned ? "Pinned" : "Pageable";
    Event("gpu_memcpy",
          action.kind == Action::kUpload ? absl::StrCat("Memcpy HtoD (", memory, " -> Device)")
                                         : absl::StrCat("Memcpy DtoH (Device -> ", memory, ")"),
          device, stream, span, absl::StrCat(place, R"(,"bytes":)", action.bytes));
  }

  void Add(const WaitSpan& span) {
    const Action& action = span.action;
    const bool on_event = action.kind == Action::kEventSync;
    const bool on_stream = action.kind == Action::kStreamSync || action.kind == Action::kStreamWait;
    const bool has_record = span.record_stream >= 0;
    const char* const kind = action.kind == Action::kStreamSync   ? "Stream Sync"
                             : action.kind == Action::kStreamWait ? "Stream Wait Event"
                             : on_event                           ? "Event Sync"
                                                                  : "Context Sync";
    const int device = DeviceOf(on_event && has_record ? span.record_stream : action.stream);
    const int stream = on_stream ? StreamId(action.stream) : -1;
    std::string arguments =
        absl::StrCat(Place(device, stream, span.correlation), R"(,"cuda_sync_kind":")", kind, "\"");
    if (on_event || action.kind == Action::kStreamWait) {
      absl::StrAppend(&arguments, R"(,"wait_on_stream":)",
                      has_record ? StreamId(span.record_stream) : -1,
                      R"(,"wait_on_cuda_event_record_corr_id":)", span.record_correlation,
                      R"(,"wait_on_cuda_event_id":)", action.event + 1);
    }
    Event("cuda_sync", kind, device, stream, span, arguments);
  }

  const std::string& text() const { return text_; }

 private:
  static std::string Place(int device, int stream, int correlation) {
    return absl::StrCat(R"("device":)", device, R"(,"context":)", device + 1, R"(,"stream":)",
                        stream, R"(,"correlation":)", correlation);
  }

  template <class Span>
  void Event(const char* category, const std::string& name, int pid, int tid, const Span& span,
             const std::string& arguments) {
    const int64_t start_ns = origin_ns_ + span.start_ns;
    const int64_t duration_ns = span.end_ns - span.start_ns;
    absl::StrAppendFormat(&text_,
                          R"(%s{"ph":"X","cat":"%s","name":"%s","pid":%d,"tid":%d,)"
                          R"("ts":%d.%03d,"dur":%d.%03d,"args":{%s}})",
                          text_.empty() ? "\n" : ",\n", category, name, pid, tid, start_ns / kUs,
                          start_ns % kUs, duration_ns / kUs, duration_ns % kUs, arguments);
  }

  int pid_;
  int64_t origin_ns_;
  std::string text_;
};

}  // namespace

void WriteTraces(const Program& program, const std::vector<Timeline>& timelines,
                 const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  for (size_t rank = 0; rank < timelines.size(); ++rank) {
    KinetoEvents events(static_cast<int>(rank));
    for (const HostSpan& span : timelines[rank].host) events.Add(span);
    for (const GpuSpan& span : timelines[rank].gpu) events.Add(span);
    if (program.has_sync_records) {
      for (const WaitSpan& span : timelines[rank].waits) events.Add(span);
    }
    std::string text = R"({"schemaVersion":1,"deviceProperties":[)"
                       R"({"id":0,"name":"Model GPU","numSms":108},)"
                       R"({"id":1,"name":"Model GPU","numSms":108}],)";
    if (timelines.size() > 1) {
      absl::StrAppend(&text, R"("distributedInfo":{"backend":"nccl","rank":)", rank,
                      R"(,"world_size":)", timelines.size(), "},");
    }
    absl::StrAppend(&text, R"("traceEvents":[)", events.text(), "\n]}\n");
    WriteFile(folder / absl::StrCat("rank", rank, ".json"), text);
  }
}

}  // namespace gpuscope::testing::outcomes
