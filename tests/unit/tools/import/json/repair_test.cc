// Tests the import of files in which Kineto wrote invalid JSON.
#include <gmock/gmock.h>

#include <random>

#include "absl/strings/str_replace.h"
#include "support/torch_file.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::SizeIs;

// An operator with that name and those arguments, between two kernels.
TorchFile FileWithOperator(const std::string& name, const std::string& arguments = "") {
  TorchFile file;
  file.Kernel(file.Launch(0), 10, 5);
  file.Event("cpu_op", name, 20, 5, arguments);
  file.Kernel(file.Launch(30), 40, 5);
  return file;
}

void ExpectNothingLost(const model::Trace& trace) {
  EXPECT_THAT(trace.losses, IsEmpty());
  EXPECT_THAT(trace.records.operations, SizeIs(2));
  EXPECT_THAT(trace.records.scopes, SizeIs(1));
  EXPECT_EQ(trace.state.process().host(), "node7");
}

TEST(JsonRepair, ANameIsReadAsItWasPastedIn) {
  for (const std::string name :
       {R"(resize 5" image)", R"(say "hi")", R"(")", R"(a"}b)", R"(a"]} b)", R"(x", y)",
        R"x(split("["))x", R"(a "{" b)", R"(C:\dir\)", R"x(f({"device": "cpu"}))x",
        R"({"a": "b", "name": "c"})", R"(f({"cut": "sho)", "two\nlines"}) {
    SCOPED_TRACE(name);
    const TorchFile file = FileWithOperator(name);
    ExpectNothingLost(file.Import());
    EXPECT_EQ(ScopeCounts(file.Import()), (Counts{{name, 1}}));
    const std::string one_line = absl::StrReplaceAll(file.Text(), {{"\n  ", ""}});
    EXPECT_EQ(ScopeCounts(import::ParseTraces(one_line).value()[0]), (Counts{{name, 1}}));
  }
}

TEST(JsonRepair, BadArgumentsCostNothing) {
  for (const std::string arguments :
       {R"("Process Group Description": , "Rank": 0)", R"("a": 1, "b": )", R"(, "Device": 0)",
        R"("a": 1,, "b": 2,)", R"("a": 1 "b": 2)", R"("desc": default_pg, "bandwidth": N/A)",
        R"("desc": two words)", R"("Process Group Name": ""0"", "b": 1)",
        R"("Concrete Inputs": ["5" wide", "", "[1, 2]"], "b": 1)",
        R"("kwargs": "{/"k/": /"v/"}", "b": 1)", R"("Input Dims": [[1, 2], , []], "a": )"}) {
    SCOPED_TRACE(arguments);
    ExpectNothingLost(FileWithOperator("aten::mm", arguments).Import());
  }
}

TEST(JsonRepair, AKernelKeepsTheArgumentsAfterAnEmptyOne) {
  TorchFile file;
  file.Event("kernel", "k", 0, 5,
             R"("Process Group Description": , "stream": 20, "grid": [4, 2, 1])");
  const model::Trace trace = file.Import();
  const format::Shape& shape = trace.ShapeOf(trace.records.operations.at(0));
  EXPECT_EQ(shape.stream, 20U);
  EXPECT_THAT(shape.grid, ElementsAre(4, 2, 1));
}

TEST(JsonRepair, BadMetadataCostsNothing) {
  for (const std::string value :
       {"", "two words", R"("5" disk")", R"(["Cannot open "a.json""])", R"(["one " quote"])",
        R"("{/"top_p/": 1}")", "{'top_p': 1}", R"({"pg_desc": , "ranks": [0]})"}) {
    SCOPED_TRACE(value);
    TorchFile file = FileWithOperator("aten::mm");
    file.Member("note", value);
    ExpectNothingLost(file.Import());
  }
}

TEST(JsonRepair, AnEventBeyondRepairIsCountedAndCostsNoOther) {
  const model::Trace trace = FileWithOperator("a\"b", "{{ stop").Import();
  EXPECT_THAT(trace.losses, ElementsAre(Pair("damaged_chunk", 1)));
  EXPECT_THAT(trace.records.operations, SizeIs(2));
  EXPECT_EQ(trace.state.process().host(), "node7");
}

// The file spans several of the reader's blocks, so repairs meet their edges too.
TEST(JsonRepair, RandomNamesNeverCostAnotherEvent) {
  constexpr absl::string_view kBytes = "\"\"{}[]\\,: ap1";
  constexpr int kEvents = 3000;
  std::mt19937 random(1);
  TorchFile file;
  for (int64_t i = 0; i < kEvents; ++i) {
    std::string name = "x";
    for (size_t left = random() % 6; left > 0; --left) name += kBytes[random() % kBytes.size()];
    file.Event("cpu_op", name + "x", 20 * i, 10);
    file.Kernel(file.Launch(20 * i + 1), 20 * i + 10, 5);
  }
  const model::Trace trace = file.Import();
  EXPECT_THAT(trace.records.operations, SizeIs(kEvents));
  EXPECT_THAT(trace.records.calls, SizeIs(kEvents));
  const auto damaged = trace.losses.find("damaged_chunk");
  EXPECT_EQ(trace.records.scopes.size() + (damaged == trace.losses.end() ? 0 : damaged->second),
            kEvents);
}

}  // namespace
}  // namespace gpuscope::testing
