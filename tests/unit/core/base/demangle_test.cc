#include "core/base/demangle.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"

namespace gpuscope::testing {
namespace {

// P<P<int, int>, P<int, int>> for two levels. `first` is the back-reference that P will get.
std::string NestedPairs(int levels, int first = 0) {
  const auto reference = [&](int level) {
    return absl::StrCat("S", std::string(1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[first + level]),
                        "_");
  };
  std::string type = "1PI";
  for (int level = 1; level < levels; ++level) absl::StrAppend(&type, reference(0), "I");
  type += "iiE";
  for (int level = 1; level < levels; ++level) absl::StrAppend(&type, reference(level), "E");
  return type;
}

TEST(Demangle, OnlyMangledNamesAreDemangled) {
  EXPECT_EQ(base::Demangle("_Z4spinm"), "spin(unsigned long)");
  EXPECT_EQ(base::Demangle("f"), "f");
  EXPECT_EQ(base::Demangle("_Znonsense"), "_Znonsense");
}

TEST(Demangle, ANameUnderTheLimitIsWholeAndOneOverItStaysMangled) {
  std::string spelled = "P<int, int>";
  for (int levels = 1; levels <= 35; ++levels) {
    const std::string name = absl::StrCat("_Z6KernelI", NestedPairs(levels), "Evv");
    const std::string whole = absl::StrCat("void Kernel<", spelled, " >()");
    const bool fits = whole.size() <= base::kMaxDemangledBytes;
    ASSERT_TRUE(base::Demangle(name) == (fits ? whole : name)) << levels;
    if (fits) spelled = absl::StrCat("P<", spelled, ", ", spelled, " >");
  }
}

TEST(Demangle, TheLimitHoldsInsideAPackExpansion) {
  EXPECT_EQ(base::Demangle("_Z8dispatchIJifEEvDpKT_"),
            "void dispatch<int, float>(int const, float const)");
  // The pack is empty, so the pattern would be walked in full and then not printed.
  const std::string name = absl::StrCat("_Z1fIJEEvDpPF", NestedPairs(20), "T_E");
  EXPECT_EQ(base::Demangle(name), name);
  const std::string later = absl::StrCat("_Z1fIJEEvDpT_DpPF", NestedPairs(20, 2), "T_E");
  EXPECT_EQ(base::Demangle(later), later);
}

}  // namespace
}  // namespace gpuscope::testing
