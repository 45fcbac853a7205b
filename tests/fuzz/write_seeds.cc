// write_seeds TARGET FOLDER: writes valid inputs for a fuzzer to start from.
#include <fstream>
#include <string>

#include "core/chrome/writer.h"
#include "support/frames.h"
#include "support/random_chunk.h"
#include "support/sample_kineto.h"
#include "tools/import/native/load.h"

namespace {

std::string ChromeOf(const std::string& file) {
  const gpuscope::model::Trace trace = gpuscope::import::ParseTrace(file).value();
  std::string chrome;
  const auto append = [&](absl::string_view bytes) {
    chrome.append(bytes.data(), bytes.size());
    return absl::OkStatus();
  };
  gpuscope::chrome::WriteChromeTrace({&trace, 1}, append).IgnoreError();
  return chrome;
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
                               "all"};
  for (uint32_t seed = 0; seed < std::size(texts); ++seed) {
    const std::string file =
        testing::RandomTraceFile(seed, 1 + seed % 3, 1 + static_cast<int>(seed));
    std::ofstream(argv[2] + ("/seed" + std::to_string(seed)), std::ios::binary)
        << (target == "file"    ? file
            : target == "chunk" ? testing::FirstChunkOf(file)
            : target == "json"  ? (seed == 0 ? testing::kSampleKineto : ChromeOf(file))
                                : texts[seed]);
  }
  return 0;
}
