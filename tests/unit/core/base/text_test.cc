// Tests the escaping and formatting of text.
#include <gmock/gmock.h>

#include "core/base/text.h"

namespace gpuscope::testing {
namespace {

TEST(Text, EachInvalidByteIsReplaced) {
  EXPECT_EQ(base::ValidUtf8("a\u00e9\u4e16\U0001F680"), "a\u00e9\u4e16\U0001F680");
  EXPECT_EQ(base::ValidUtf8("\xC0\x80"), "\uFFFD\uFFFD") << "overlong";
  EXPECT_EQ(base::ValidUtf8("\xED\xA0\x80"), "\uFFFD\uFFFD\uFFFD") << "a surrogate";
  EXPECT_EQ(base::ValidUtf8("\xF4\x90\x80\x80"), "\uFFFD\uFFFD\uFFFD\uFFFD") << "past U+10FFFF";
  EXPECT_EQ(base::ValidUtf8("\xE4\xB8z"), "\uFFFD\uFFFDz") << "cut off";
}

TEST(Text, JsonStringsEscapeWhatViewersChokeOn) {
  std::string json_text;
  base::AppendJsonString(absl::string_view("\"\\\n\0z", 5), json_text);
  EXPECT_EQ(json_text, "\"\\\"\\\\\\u000a\uFFFDz\"");
}

TEST(Text, ATerminalSeesNoControls) {
  EXPECT_EQ(base::TerminalSafe("\x1B[0m\u009B\u00e9\xFF"), "\\x1b[0m\\xc2\\x9b\u00e9\\xff");
}

TEST(Text, FiguresHaveThreeDigitsAndAUnit) {
  EXPECT_EQ(base::FormatDuration(999), "999 ns");
  EXPECT_EQ(base::FormatDuration(12'340), "12.3 us");
  EXPECT_EQ(base::FormatDuration(999'700), "1.00 ms");
  EXPECT_EQ(base::FormatDuration(7'200'000'000'000), "7200 s");
  EXPECT_EQ(base::FormatBytes(1536 << 10), "1.5 MiB");
  EXPECT_EQ(base::FormatBytes(UINT64_MAX), "16.0 EiB");
}

}  // namespace
}  // namespace gpuscope::testing
