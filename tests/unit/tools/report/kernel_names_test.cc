#include "tools/report/kernel_names.h"

#include <gmock/gmock.h>

#include <set>

#include "absl/strings/str_cat.h"

namespace gpuscope::report {
namespace {

using ::testing::HasSubstr;

std::string Elementwise(absl::string_view functor, absl::string_view type) {
  return absl::StrCat(
      "void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<", type,
      ", at::native::binary_internal::", functor, "<float> >, std::array<char*, 3ul> >(int, ", type,
      ")");
}

TEST(ShortKernelNames, KeepTheWordsThatTellThemApart) {
  const std::vector<std::string> names = {Elementwise("MulFunctor", "float"),
                                          Elementwise("DivFunctor", "float"),
                                          Elementwise("MulFunctor", "c10::Half"),
                                          "void f(int)",
                                          "void f(float)",
                                          "void g(int)"};
  const auto shortened = ShortKernelNames(names, 54);
  EXPECT_THAT(shortened.at(names[0]), HasSubstr("vectorized_elementwise_kernel<..MulFunctor"));
  EXPECT_THAT(shortened.at(names[1]), HasSubstr("DivFunctor"));
  EXPECT_THAT(shortened.at(names[2]), HasSubstr("Half"));
  EXPECT_EQ(shortened.at(names[3]), "void f(int)");
  EXPECT_EQ(shortened.at(names[5]), "g");
}

TEST(ShortKernelNames, NeverMergeAndAlwaysFit) {
  std::vector<std::string> names;
  const std::string filler(200, 'x');
  for (int i = 0; i < 15; ++i) {
    names.push_back(absl::StrCat(filler, i, filler));
    names.push_back(absl::StrCat("k<", filler, std::string(i, '*'), ">()"));
    names.push_back(absl::StrCat(filler, "<", filler, i, filler, ">"));
  }
  std::set<std::string> distinct;
  for (const auto& [name, shortened] : ShortKernelNames(names, 40)) {
    EXPECT_LE(shortened.size(), 40U) << shortened;
    distinct.insert(shortened);
  }
  EXPECT_EQ(distinct.size(), names.size());
}

}  // namespace
}  // namespace gpuscope::report
