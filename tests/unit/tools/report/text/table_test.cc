#include <gmock/gmock.h>

#include "support/sandbox.h"
#include "tools/report/kernel_names.h"
#include "tools/report/text/table.h"

namespace gpuscope::testing {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::SizeIs;
using ::testing::StartsWith;

TEST(TextTable, ShortensALongNameInTheMiddleBetweenCharacters) {
  std::string name = "begin";
  for (int i = 0; i < 200; ++i) name += "\u00e9";
  report::TextTable table({"Name", "n"});
  table.AddRow({name + "end", "123"});
  const std::vector<std::string> lines = Lines(table.Render());
  EXPECT_THAT(lines[0], SizeIs(report::kReportColumns));
  EXPECT_THAT(lines[1],
              AllOf(StartsWith("  begin"), HasSubstr("\u00e9...\u00e9"), EndsWith("end  123")));
}

TEST(TextTable, FiguresLineUpAfterWideAndCombiningCharacters) {
  report::TextTable table({"Name", "n"});
  table.AddRow({"\u89e3\u7801", "1"});
  table.AddRow({"cafe\u0301", "2"});
  EXPECT_EQ(table.Render(), "Name    n\n  \u89e3\u7801  1\n  cafe\u0301  2\n");
  EXPECT_EQ(report::Shortened("\u4e00\u4e8c\u4e09\u56db\u4e94\u516d", 8), "\u4e00...\u516d");
}

TEST(TextTable, KernelNamesLoseOnlyWhatAddsNothing) {
  EXPECT_EQ(report::BriefKernelName("void (anonymous namespace)::k<(E)1>(int, void (*)(int))"),
            "k<(E)1>");
  EXPECT_EQ(report::BriefKernelName("sm90_gemm"), "sm90_gemm");
  EXPECT_EQ(report::BriefKernelName("unbalanced)"), "unbalanced)");
}

}  // namespace
}  // namespace gpuscope::testing
