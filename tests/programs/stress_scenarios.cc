// Loads that press on every share of the memory budget.
#include <gpuscope/gpuscope.h>

#include <chrono>
#include <cstdio>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "programs/cuda_work.h"
#include "programs/scenario.h"

namespace {

// Text that does not compress, and that JSON must escape. Each call gives another.
class Noise {
 public:
  Noise() : text_(size_t{300} << 10, ' ') {
    for (char& byte : text_) byte = static_cast<char>(random_() % 255 + 1);
  }
  std::string_view Next(size_t bytes) {
    const size_t start = random_() % (text_.size() - bytes);
    const std::string number = std::to_string(random_());
    number.copy(&text_[start], std::min(bytes, number.size()));
    return std::string_view(text_).substr(start, bytes);
  }

 private:
  std::mt19937 random_{1};
  std::string text_;
};

gpuscope_text TextOf(std::string_view text) { return {text.data(), text.size()}; }

uint64_t BeginWithArguments(Noise& noise, size_t count, size_t bytes, bool is_range) {
  std::vector<gpuscope_arg> arguments(count);
  for (gpuscope_arg& argument : arguments) {
    argument.key = TextOf(noise.Next(8));
    argument.type = GPUSCOPE_ARG_TEXT;
    argument.value.as_text = TextOf(noise.Next(bytes));
  }
  const auto begin = is_range ? gpuscope_range_begin : gpuscope_scope_begin;
  return begin(TextOf("request"), nullptr, 0, arguments.data(), count);
}

void Nest(Noise& noise, int depth, size_t name_bytes, const std::function<void()>& innermost) {
  if (depth == 0) return innermost();
  GPUSCOPE(noise.Next(name_bytes));
  Nest(noise, depth - 1, name_bytes, innermost);
}

void ReplayNewGraph(Noise& noise, int depth, size_t name_bytes) {
  static cudaStream_t stream = NewStream();
  cudaGraphExec_t graph = CaptureGraph(stream, [&] {
    for (int node = 0; node < 50; ++node) Nest(noise, depth, name_bytes, [] { Spin(100, stream); });
  });
  Check(cudaGraphLaunch(graph, stream));
  Check(cudaStreamSynchronize(stream));
  Check(cudaGraphExecDestroy(graph));
}

// Each does about a millisecond of work.
std::map<std::string, void (*)(Noise&)> Loads() {
  return {
      {"scopes",
       [](Noise&) {
         for (int i = 0; i < 20'000; ++i) {
           GPUSCOPE("scope");
         }
       }},
      {"names",
       [](Noise& noise) {
         for (int i = 0; i < 2000; ++i) {
           GPUSCOPE(noise.Next(30));
         }
       }},
      {"long_names",
       [](Noise& noise) {
         for (int i = 0; i < 5; ++i) {
           GPUSCOPE(noise.Next(250'000));
         }
       }},
      {"long_arguments",
       [](Noise& noise) {
         for (int i = 0; i < 5; ++i)
           gpuscope_scope_end(BeginWithArguments(noise, 2, 250'000, false));
       }},
      {"many_arguments",
       [](Noise& noise) {
         for (int i = 0; i < 50; ++i) gpuscope_scope_end(BeginWithArguments(noise, 64, 8, false));
       }},
      {"leaked_ranges",
       [](Noise& noise) {
         for (int i = 0; i < 500; ++i) BeginWithArguments(noise, 2, 20, true);
       }},
      {"leaked_arguments",
       [](Noise& noise) {
         for (int i = 0; i < 50; ++i) BeginWithArguments(noise, 64, 8, true);
       }},
      {"leaked_text",
       [](Noise& noise) {
         for (int i = 0; i < 5; ++i) BeginWithArguments(noise, 1, 100'000, true);
       }},
      {"depth", [](Noise& noise) { Nest(noise, 1500, 400, [] { gpuscope::Mark("deepest"); }); }},
      {"allocations",
       [](Noise& noise) {
         static uintptr_t address = 0;
         for (int i = 0; i < 1000; ++i) {
           gpuscope::TrackAlloc(noise.Next(20), reinterpret_cast<void*>(++address), 1);
           gpuscope::Counter(noise.Next(20), 1);
         }
       }},
      {"launches",
       [](Noise&) {
         for (int i = 0; i < 300; ++i) Spin(100);
         Check(cudaDeviceSynchronize());
       }},
      {"graphs", [](Noise& noise) { ReplayNewGraph(noise, 1, 12); }},
      {"deep_graphs", [](Noise& noise) { ReplayNewGraph(noise, 30, 200); }},
      {"captures",
       [](Noise&) {
         for (int i = 0; i < 20; ++i) {
           gpuscope::Stop();
           gpuscope::Start();
           GPUSCOPE("short capture");
         }
       }},
      {"live", [](Noise&) { gpuscope::Stats(); }},
  };
}

}  // namespace

// Arguments: for how many milliseconds, and the loads, with commas between them. It asks for
// snapshots all the while, and prints its peak resident memory in KiB.
SCENARIO(stress) {
  std::vector<void (*)(Noise&)> chosen;
  for (const auto& [name, load] : Loads()) {
    if (("," + Argument(1) + ",").find("," + name + ",") != std::string::npos)
      chosen.push_back(load);
  }
  Require(!chosen.empty(), "the loads are known");
  Noise noise;
  using Clock = std::chrono::steady_clock;
  const Clock::time_point end = Clock::now() + std::chrono::milliseconds(NumberArgument(0));
  for (Clock::time_point next_snapshot = Clock::now(); Clock::now() < end; SleepMs(1)) {
    for (const auto load : chosen) load(noise);
    if (Clock::now() < next_snapshot) continue;
    gpuscope::Snapshot("stress");
    next_snapshot = Clock::now() + std::chrono::milliseconds(200);
  }
  gpuscope::Stop();
  for (int tries = 0; tries < 3 && !gpuscope::Flush();) ++tries;
  std::printf("%ld\n", ProcessStatus("VmHWM"));
}
