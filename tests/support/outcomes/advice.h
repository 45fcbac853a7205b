// For checking that the words of a finding fit its evidence.
#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <string>

namespace gpuscope::testing::outcomes {

inline std::string WordsOf(const nlohmann::json& finding) {
  return finding.at("message").get<std::string>() + " " + finding.at("advice").get<std::string>();
}

inline ::testing::Matcher<std::string> AdvisesPinning() {
  return ::testing::ContainsRegex("(^| )[Pp]in |(from|to|[Uu]se) (a )?pinned");
}

}  // namespace gpuscope::testing::outcomes
