// make_trace MIX RECORDS FILE: writes the trace of a made-up decoding loop, in chunks of the size
// that the library writes, and prints as JSON what a report on it must say.
//
// - eager: every kernel has its own launch, and the host is the slower.
// - graphs: each step is one replay of a graph that was captured under scopes.
// - scopes: scopes six deep on two threads, with a launch now and then.
// - waits: like eager, but with no scopes, so that the steps must be found from the waits.
// - repeats: with no waits either, so that they must be found from the order of the launches.
#include <algorithm>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <random>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/format/encoder.h"

namespace gpuscope {
namespace {

constexpr absl::string_view kMixes[] = {"eager", "graphs", "scopes", "waits", "repeats"};
constexpr size_t kBatchBytes = size_t{1} << 20;
constexpr int64_t kStartNs = 1'760'000'000'000'000'000;
constexpr uint32_t kMainThread = 4100, kLoaderThread = 4101;
constexpr uint32_t kComputeStream = 0, kSideStream = 1, kCopyStream = 2;
constexpr int kLayers = 24;

class Program {
 public:
  Program(std::string mix, const std::string& path)
      : mix_(std::move(mix)), file_(path, std::ios::binary) {
    pb::State& state = chunk_.state;
    state.set_start_ns(kStartNs);
    state.mutable_process()->set_program("decode");
    state.mutable_process()->set_host("node");
    state.mutable_process()->set_pid(kMainThread);
    state.add_devices()->set_name("GPU");
    state.add_contexts()->set_id(1);
    rows().memory.push_back({now_ns_, Call("cudaMalloc"), 1 << 20, uint64_t{1} << 30});
    rows().memory.back().kind = pb::MEMORY_DEVICE;
  }

  uint64_t records() const { return written_ + chunk_.records.EventCount(); }

  void Step() {
    OnLoader([&] { In("load", [&] { Copy(pb::COPY_HTOD, kCopyStream); }); });
    // A scope named "step" would spare the reader the work of checking it against the waits.
    In("decode", [&] {
      if (mix_ == "graphs") Replay();
      for (int layer = 0; layer < kLayers && mix_ != "graphs"; ++layer) {
        In(absl::StrCat("layer", layer), [&] { mix_ == "scopes" ? Nest(4) : EagerLayer(); });
      }
      Copy(pb::COPY_DTOH, kComputeStream);
      if (mix_ != "repeats") Synchronize();
    });
    if (HasScopes()) {
      format::Scope& step = rows().scopes.back();
      step.first_argument = static_cast<uint32_t>(rows().arguments.size());
      step.argument_count = 1;
      rows().arguments.push_back({steps_, rows().strings.Intern("token")});
    }
    ++steps_;
    if (mix_ == "scopes") OnLoader([&] { In("tokenize", [&] { Nest(3, /*launches=*/false); }); });
    if (rows().MemoryBytes() >= kBatchBytes) WriteChunk();
  }

  bool Finish() {
    chunk_.state.set_finished(true);
    WriteChunk();
    std::cout << absl::StrCat(R"({"records":)", written_, R"(,"chunks":)", chunks_, R"(,"steps":)",
                              steps_, R"(,"scopes":)", scopes_, R"(,"calls":)", correlation_,
                              R"(,"kernels":)", kernels_, R"(,"copies":)", copies_,
                              R"(,"kernel_sum_ns":)", kernel_sum_ns_, R"(,"duration_ns":)",
                              now_ns_ - kStartNs, "}\n");
    return file_.flush().good();
  }

 private:
  format::Records& rows() { return chunk_.records; }
  bool HasScopes() const { return mix_ != "waits" && mix_ != "repeats"; }
  int64_t Around(int64_t ns) { return ns + static_cast<int64_t>(random_() % (ns / 4 + 1)); }

  template <class Body>
  void In(absl::string_view name, Body body) {
    const int64_t start_ns = now_ns_ += Around(60);
    body();
    now_ns_ += Around(60);
    if (!HasScopes()) return;
    const format::Site site{rows().strings.Intern(name), 0, rows().strings.Intern("decode.cc"), 1};
    rows().scopes.push_back(
        {{start_ns, now_ns_ - start_ns}, thread_, 0, rows().sites.Intern(site)});
    ++scopes_;
  }

  template <class Body>
  void OnLoader(Body body) {
    thread_ = kLoaderThread;
    body();
    thread_ = kMainThread;
  }

  uint64_t Call(absl::string_view name, int64_t until_ns = 0) {
    const int64_t start_ns = now_ns_ + Around(2'000);
    now_ns_ = std::max(start_ns, until_ns) + Around(3'000);
    rows().calls.push_back(
        {{start_ns, now_ns_ - start_ns}, ++correlation_, thread_, rows().strings.Intern(name)});
    return correlation_;
  }

  format::Operation& Run(format::Shape shape, uint32_t stream, int64_t duration_ns) {
    shape.context = 1;
    shape.stream = 7 + stream;
    const int64_t start_ns = std::max(now_ns_, free_ns_[stream]) + Around(1'000);
    free_ns_[stream] = start_ns + duration_ns;
    return rows().operations.emplace_back(
        format::Operation{{start_ns, duration_ns}, correlation_, 0, rows().shapes.Intern(shape)});
  }

  format::Operation& Kernel(uint32_t variety, uint32_t stream, uint32_t capture_path = 0) {
    format::Shape shape;
    shape.name = rows().strings.Intern(absl::StrCat("_Z6kernelILi", variety, "EEvPf"));
    shape.capture_path = capture_path;
    shape.grid[0] = 1 + variety;
    shape.block[0] = 256;
    const int64_t duration_ns = Around(stream == kComputeStream ? 2'000 : 15'000);
    ++kernels_;
    kernel_sum_ns_ += duration_ns;
    return Run(shape, stream, duration_ns);
  }

  void Launch(uint32_t variety, uint32_t stream = kComputeStream) {
    Call("cudaLaunchKernel");
    Kernel(variety, stream);
  }

  void Copy(pb::CopyDirection direction, uint32_t stream) {
    Call("cudaMemcpyAsync");
    format::Shape shape;
    shape.kind = pb::OPERATION_MEMCPY;
    shape.direction = static_cast<uint8_t>(direction);
    shape.bytes = 4096;
    shape.source_kind = direction == pb::COPY_HTOD ? pb::MEMORY_PINNED : pb::MEMORY_DEVICE;
    shape.destination_kind = direction == pb::COPY_HTOD ? pb::MEMORY_DEVICE : pb::MEMORY_PINNED;
    Run(shape, stream, Around(4'000));
    ++copies_;
  }

  void Sync(absl::string_view call, pb::SyncKind kind, uint32_t stream, uint32_t event,
            int64_t until_ns = 0) {
    Call(call, until_ns);
    rows().syncs.push_back(
        {rows().calls.back(), correlation_, 1, 7 + stream, event, static_cast<uint8_t>(kind)});
  }

  void Synchronize() {
    Sync("cudaStreamSynchronize", pb::SYNC_STREAM, kComputeStream, format::kNoId,
         free_ns_[kComputeStream]);
  }

  void EagerLayer() {
    In("attention", [&] {
      for (uint32_t variety = 0; variety < 8; ++variety) Launch(variety);
    });
    In("mlp", [&] {
      Launch(8, kSideStream);
      Sync("cudaEventRecord", pb::SYNC_EVENT_RECORD, kSideStream, 1);
      Sync("cudaStreamWaitEvent", pb::SYNC_STREAM_WAIT_EVENT, kComputeStream, 1);
      free_ns_[kComputeStream] = std::max(free_ns_[kComputeStream], free_ns_[kSideStream]);
      for (uint32_t variety = 9; variety < 14; ++variety) Launch(variety);
    });
  }

  void Replay() {
    Call("cudaGraphLaunch");
    uint64_t node = 0;
    for (int layer = 0; layer < kLayers; ++layer) {
      const uint32_t outer =
          rows().paths.Intern({0, rows().strings.Intern(absl::StrCat("layer", layer))});
      for (uint32_t variety = 0; variety < 14; ++variety) {
        const uint32_t name = rows().strings.Intern(variety < 8 ? "attention" : "mlp");
        format::Operation& operation = Kernel(variety, variety == 8 ? kSideStream : kComputeStream,
                                              rows().paths.Intern({outer, name}));
        operation.graph = 1;
        operation.graph_node = ++node;
      }
    }
  }

  void Nest(int depth, bool launches = true) {
    if (depth == 0 && launches && random_() % 16 == 0)
      Launch(static_cast<uint32_t>(random_() % 14));
    for (int child = 0; child < 2 && depth > 0; ++child) {
      In(absl::StrCat("part", depth, ".", child), [&] { Nest(depth - 1, launches); });
    }
  }

  void WriteChunk() {
    rows().threads = {{kMainThread, rows().strings.Intern("decode")},
                      {kLoaderThread, rows().strings.Intern("loader")}};
    // CUPTI reports operations as they end.
    std::stable_sort(rows().operations.begin(), rows().operations.end(),
                     [](const auto& a, const auto& b) { return a.end_ns() < b.end_ns(); });
    chunk_.state.set_until_ns(now_ns_);
    file_ << encoder_.Encode(chunk_, chunks_++).value();
    written_ = records();
    rows().Clear();
  }

  const std::string mix_;
  std::ofstream file_;
  format::Encoder encoder_;
  format::Chunk chunk_;
  std::mt19937 random_{1};
  int64_t now_ns_ = kStartNs;
  int64_t free_ns_[3] = {};  // by stream
  uint32_t thread_ = kMainThread;
  uint64_t correlation_ = 0;
  uint64_t written_ = 0, chunks_ = 0, steps_ = 0, scopes_ = 0, kernels_ = 0, copies_ = 0;
  int64_t kernel_sum_ns_ = 0;
};

}  // namespace
}  // namespace gpuscope

int main(int argc, char** argv) {
  const std::string mix = argc == 4 ? argv[1] : "";
  uint64_t records = 0;
  if (!absl::c_linear_search(gpuscope::kMixes, mix) || !absl::SimpleAtoi(argv[2], &records)) {
    std::cerr << "usage: make_trace " << absl::StrJoin(gpuscope::kMixes, "|") << " RECORDS FILE\n";
    return 2;
  }
  gpuscope::Program program(mix, argv[3]);
  while (program.records() < records) program.Step();
  if (program.Finish()) return 0;
  std::cerr << "make_trace: cannot write " << argv[3] << "\n";
  return 1;
}
