// Tests how numbers are moved out of imported scope names, and the exact parsing of decimals.
#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "tools/import/json/decimal.h"
#include "tools/import/scope_names.h"

namespace gpuscope::import {
namespace {

std::string Split(absl::string_view text) {
  const ScopeName split = SplitScopeName(text);
  std::string out = split.name;
  for (const auto& [key, value] : split.arguments) absl::StrAppend(&out, "|", key, "=", value);
  return out;
}

TEST(ImportedNames, NumbersThatCountMoveIntoArguments) {
  EXPECT_EQ(Split("ProfilerStep#12"), "ProfilerStep|step=12");
  EXPECT_EQ(Split("step 17"), "step|step=17");
  EXPECT_EQ(Split("iteration_3"), "iteration|iteration=3");
  EXPECT_EQ(Split("Iter42"), "Iter|iter=42");
  EXPECT_EQ(Split("Epoch 2, batch 30/500: forward"), "Epoch, batch: forward|epoch=2|batch=30/500");
  EXPECT_EQ(Split("step[DECODE bs=32]"), "step[DECODE bs]|bs=32");
  EXPECT_EQ(Split("request(81)"), "request|request=81");
  EXPECT_EQ(Split("layer3 step 9"), "layer3 step|step=9");
  EXPECT_EQ(Split("load 0x7f3a00001000"), "load|id=0x7f3a00001000");
  EXPECT_EQ(Split("serve 123e4567-e89b-12d3-a456-426614174000"),
            "serve|id=123e4567-e89b-12d3-a456-426614174000");
  EXPECT_EQ(Split("Attention, seq = 4, op_id = 9, sizes = [[1, 2], []]"),
            "Attention|seq=4|op_id=9|sizes=[[1, 2], []]");
  EXPECT_EQ(Split("execute_context_1(888_788544)_generation_0(0)"),
            "execute_context_generation|context=1|generation=0|"
            "name=execute_context_1(888_788544)_generation_0(0)");
}

TEST(ImportedNames, NumbersThatTellThingsApartStay) {
  for (const char* name : {"layer0", "layer 1", "layer=2", "conv1", "conv2d", "batch_norm2d",
                           "fp16", "model.layers.12.mlp", "submit 3", "12", "",
                           "Optimizer.step#SGD.step", "resnet50", "a, b = c", "step_3d"}) {
    EXPECT_EQ(Split(name), name);
  }
}

TEST(ImportedNames, OnlyAFloodOfNumberedNamesIsMerged) {
  format::Records records;
  const auto add = [&](const std::string& name) {
    NameScope(records, records.scopes.emplace_back(), name, pb::SITE_USER, "");
  };
  for (int i = 0; i < 128; ++i) add(absl::StrCat("layer", i));
  for (int i = 0; i < 2000; ++i) add(absl::StrCat("tile ", i, " step 5"));
  MergeNumberedNames(records);
  const auto name_of = [&](size_t row) {
    return records.strings[records.sites[records.scopes[row].site].name];
  };
  EXPECT_EQ(name_of(127), "layer127");
  EXPECT_EQ(name_of(128), "tile # step");
  EXPECT_EQ(name_of(2127), "tile # step");
  const format::Scope& last = records.scopes.back();
  ASSERT_EQ(last.argument_count, 2);
  EXPECT_EQ(records.arguments[last.first_argument].value, 5U);
  const auto text = static_cast<uint32_t>(records.arguments[last.first_argument + 1].value);
  EXPECT_EQ(records.strings[text], "tile 1999 step");
}

TEST(ImportedNames, OperatorsAreToldFromTheUsersRanges) {
  EXPECT_TRUE(IsOperatorName("aten::mm, op_id = 4", false));
  EXPECT_TRUE(IsOperatorName("MyFunction, seq = 3, op_id = 4", false));
  EXPECT_TRUE(IsOperatorName("autograd::engine::evaluate_function: MmBackward0", false));
  EXPECT_TRUE(IsOperatorName("ncclAllReduce", true));
  EXPECT_FALSE(IsOperatorName("Engine::Step", false));
  EXPECT_FALSE(IsOperatorName("forward, op_id = 4", false));
}

TEST(Decimal, IsExactWhereADoubleIsNot) {
  EXPECT_EQ(ParseDecimal("1695835542514261.001", 3), 1695835542514261001);
  EXPECT_EQ(ParseDecimal("1.695835542514261e+15", 3), 1695835542514261000);
  EXPECT_EQ(ParseDecimal("1.0049999999", 3), 1005);
  EXPECT_EQ(ParseDecimal("-2.5E-3", 3), -3);
  EXPECT_EQ(ParseDecimal("1e-9", 3), 0);
  EXPECT_EQ(ParseDecimal("9223372036854775807"), INT64_MAX);
  for (const char* bad : {"", "-", "null", "1x", "1e", "1e99", "9223372036854775808", "1e9999"}) {
    EXPECT_EQ(ParseDecimal(bad), std::nullopt) << bad;
  }
}

}  // namespace
}  // namespace gpuscope::import
