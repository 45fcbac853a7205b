// Tests the "did you mean" hint for a mistyped word.
#include "core/base/suggestion.h"

#include <gtest/gtest.h>

#include <vector>

namespace gpuscope::testing {
namespace {

std::string Hint(const std::string& typed) {
  return base::DidYouMean(typed, std::vector<std::string>{"record", "report", "--to", "--json"});
}

TEST(Suggestion, FindsTheClosestWord) {
  for (const char* typed : {"reprot", "repot", "repport", "raport", " REPORT ", "--report", "rep"})
    EXPECT_EQ(Hint(typed), "; did you mean report?") << typed;
  EXPECT_EQ(Hint("recort"), "; did you mean record?");
  EXPECT_EQ(Hint("-jsno"), "; did you mean --json?");
}

TEST(Suggestion, SaysNothingOfADistantWord) {
  for (const char* typed : {"", "-", "re", "--no", "profile"}) EXPECT_EQ(Hint(typed), "") << typed;
}

}  // namespace
}  // namespace gpuscope::testing
