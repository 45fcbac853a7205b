// write_seeds TARGET FOLDER: writes valid inputs for a fuzzer to start from.
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/chrome/writer.h"
#include "support/frames.h"
#include "support/random_chunk.h"
#include "support/sample_kineto.h"
#include "tools/import/traces.h"

namespace {

std::string ChromeOf(const std::string& file) {
  const std::vector<gpuscope::model::Trace> traces = gpuscope::import::ParseTraces(file).value();
  std::string chrome;
  const auto append = [&](absl::string_view bytes) {
    chrome.append(bytes.data(), bytes.size());
    return absl::OkStatus();
  };
  gpuscope::chrome::WriteChromeTrace(traces, append).IgnoreError();
  return chrome;
}

// A loop in PyTorch's layout, whose host blocks in `call` after each launch.
std::string Loop(uint32_t steps, uint32_t devices, const char* kernel, const char* call) {
  std::string text = "[";
  for (uint32_t step = 0; step < steps; ++step) {
    const auto add = [&](const char* category, const char* name, int start_us, int duration_us,
                         const std::string& arguments) {
      absl::StrAppend(&text, R"({"ph":"X","pid":9,"tid":9,"cat":")", category, R"(","name":")",
                      name, R"(","ts":)", 1000 * step + start_us, R"(,"dur":)", duration_us,
                      R"(,"args":{)", arguments, "}},\n");
    };
    const std::string launch = absl::StrCat("\"correlation\":", step + 1);
    add("user_annotation", "step", 0, 990, "");
    add("cuda_runtime", "cudaLaunchKernel", 1, 2, launch);
    add("kernel", kernel, 4, 300, absl::StrCat(launch, ",\"device\":", step % devices));
    add("cuda_runtime", call, 5, 400, "");
  }
  return text + "]";
}

// These are small, since the cost of an input grows with its size.
std::string JsonSeed(uint32_t seed) {
  namespace testing = gpuscope::testing;
  const char* const calls[] = {"cudaStreamSynchronize", "cudaFree", "cudaGraphInstantiate"};
  if (seed == 0) return testing::kSampleKineto;
  if (seed == 1) return ChromeOf(testing::kSampleKineto);
  if (seed == 2) return ChromeOf(testing::RandomTraceFile(0, 1, 1));
  return Loop(seed - 2, 1 + seed % 2, seed % 2 == 0 ? "_Z4spinm" : "ncclDevKernel_AllReduce",
              calls[seed % std::size(calls)]);
}

}  // namespace

int main(int argc, char** argv) {
  namespace testing = gpuscope::testing;
  if (argc != 3) return 2;
  const std::string target = argv[1];
  const char* const texts[] = {"manual",
                               "'1.5 GiB'",
                               "1m30s",
                               "pb,json",
                               "void k<(E)1>(int)",
                               "cudaMemcpy_ptds_v7000",
                               "~/\xF0\x9F\x9A\x80",
                               "all",
                               "_Z1fIJi1PIS0_IiES1_EEEvDpT_"};
  for (uint32_t seed = 0; seed < std::size(texts); ++seed) {
    const std::string file =
        testing::RandomTraceFile(seed, 1 + seed % 3, 1 + static_cast<int>(seed));
    std::ofstream(argv[2] + ("/seed" + std::to_string(seed)), std::ios::binary)
        << (target == "file"    ? file
            : target == "chunk" ? testing::FirstChunkOf(file)
            : target == "json"  ? JsonSeed(seed)
                                : texts[seed]);
  }
  return 0;
}
