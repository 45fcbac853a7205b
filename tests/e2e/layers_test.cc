// lib/runtime runs inside the host, lib/tools never does, and lib/core is all that they share.
#include <gmock/gmock.h>

#include <filesystem>
#include <regex>
#include <set>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "support/sandbox.h"

namespace gpuscope::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// The first group of each match in the C++ files under lib/`folder`, outside the doctor's probe.
std::set<std::string> MatchesInSources(const std::string& folder, const std::string& pattern) {
  const std::regex expression(pattern);
  std::set<std::string> found;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(Built("checkout/lib/" + folder))) {
    const std::filesystem::path& file = entry.path();
    if (file.extension() != ".h" && file.extension() != ".cc") continue;
    if (absl::StrContains(file.string(), "/tools/doctor/probe/")) continue;
    for (const std::string& line : Lines(ReadFile(file))) {
      if (std::smatch match;
          std::regex_search(line, match, expression, std::regex_constants::match_continuous)) {
        found.insert(match[1]);
      }
    }
  }
  return found;
}

std::set<std::string> HalvesIncludedBy(const std::string& half) {
  return MatchesInSources(half, R"(\s*#\s*include\s*["<](core|runtime|tools|\.\.)/)");
}

// Which of the namespaces of lib/`half` have symbols in a built file.
std::set<std::string> NamespacesLinked(const std::string& half, const std::string& file) {
  const Outcome symbols = Sandbox().Run({"/usr/bin/nm", "--demangle", Built(file)});
  EXPECT_EQ(symbols.exit_status, 0) << symbols.err;
  std::set<std::string> linked;
  for (const std::string& name : MatchesInSources(half, R"(namespace (gpuscope::\w+))")) {
    if (absl::StrContains(symbols.out, name + "::")) linked.insert(name);
  }
  return linked;
}

TEST(Layers, EachHalfIncludesOnlyItselfAndTheCore) {
  using Halves = std::set<std::string>;
  EXPECT_EQ(HalvesIncludedBy("core"), Halves({"core"}));
  EXPECT_EQ(HalvesIncludedBy("runtime"), Halves({"core", "runtime"}));
  EXPECT_EQ(HalvesIncludedBy("tools"), Halves({"core", "tools"}));
}

TEST(Layers, TheLibraryHoldsNothingOfTheTools) {
  EXPECT_THAT(NamespacesLinked("tools", "lib/libgpuscope.so"), IsEmpty());
  EXPECT_THAT(NamespacesLinked("tools", "bin/gpuscope"), Contains("gpuscope::analysis"));
}

TEST(Layers, TheProgramHoldsNothingOfTheRuntime) {
  EXPECT_THAT(NamespacesLinked("runtime", "bin/gpuscope"), IsEmpty());
  EXPECT_THAT(NamespacesLinked("runtime", "lib/libgpuscope.so"), Contains("gpuscope::runtime"));
}

TEST(Layers, TheBuildRefusesACrossingHoweverItIsSpelled) {
  Sandbox sandbox;
  const std::string file = sandbox.folder() / "part.cc";
  WriteFile(sandbox.folder() / "neighbour.h", "");
  const auto check = [&](const std::string& line) {
    WriteFile(file, absl::StrCat("#include <vector>\n#include \"core/base/text.h\"\n", line, "\n"));
    return sandbox.Run({GPUSCOPE_CMAKE, "-DFILES=" + file,
                        "-DALLOWED=core/base;runtime/os;tools/doctor", "-P",
                        Built("checkout/cmake/CheckIncludes.cmake")});
  };
  EXPECT_EQ(check("#include \"runtime/os/mapping.h\"").exit_status, 0);
  for (const char* line :
       {"#include \"tools/analysis/summary.h\"", "#  include <tools/diff/side.h>  // [a]; b",
        "#include \"runtime/cupti/session.h\"", "#include \"core/base/../../tools/diff/side.h\"",
        "#include \"neighbour.h\"", "#include \"tools/doctor/probe/client.h\""}) {
    const Outcome outcome = check(line);
    EXPECT_NE(outcome.exit_status, 0) << line;
    EXPECT_THAT(outcome.err, HasSubstr("part.cc")) << line;
  }
}

}  // namespace
}  // namespace gpuscope::testing
