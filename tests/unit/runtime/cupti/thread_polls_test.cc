// Tests which of a thread's polls make a wait.
#include "runtime/cupti/thread_polls.h"

#include <gmock/gmock.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace gpuscope::testing {
namespace {

// A small letter is a poll that finds that handle unfinished, and a capital one that finds it done.
// A dash is another call. Returns each wait as "position of its first poll+polls".
std::vector<std::string> WaitsAmong(absl::string_view calls) {
  runtime::ThreadPolls polls{};
  std::vector<std::string> waits;
  for (size_t at = 0; at < calls.size(); ++at) {
    const auto handle = static_cast<uintptr_t>(absl::ascii_tolower(calls[at]) - 'a');
    if (calls[at] == '-') {
      polls.Forget();
    } else if (absl::ascii_islower(calls[at])) {
      polls.NoteUnfinished(handle, at);
    } else if (const auto wait = polls.NoteDone(handle)) {
      waits.push_back(absl::StrCat(wait->start_ticks, "+", wait->polls));
    }
  }
  return waits;
}

TEST(ThreadPolls, AWaitNeedsAnUnfinishedPollAndNoOtherCall) {
  EXPECT_THAT(WaitsAmong("AaaAAa-Aa-aA"), ::testing::ElementsAre("1+3", "10+2"));
}

TEST(ThreadPolls, AHandleThatIsGivenUpDoesNotLengthenTheNextWait) {
  EXPECT_THAT(WaitsAmong("abbBA"), ::testing::ElementsAre("1+3"));
  EXPECT_THAT(WaitsAmong("abcdefggG"), ::testing::ElementsAre("6+3"));
}

TEST(ThreadPolls, ALoopOverSeveralHandlesGivesWaitsThatDoNotOverlap) {
  EXPECT_THAT(WaitsAmong("ababAbAbAB"), ::testing::ElementsAre("0+5", "5+5"));
  EXPECT_THAT(WaitsAmong("abcdefabcdefA"), ::testing::ElementsAre("0+13"));
}

}  // namespace
}  // namespace gpuscope::testing
