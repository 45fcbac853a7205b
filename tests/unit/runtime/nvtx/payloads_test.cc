#include "runtime/nvtx/payloads.h"

#define NVTX_NO_IMPL
#include <gmock/gmock.h>
#include <nvtx3/nvToolsExtPayload.h>

#include <memory>
#include <random>

#include "absl/strings/str_cat.h"
#include "core/events/event.h"

namespace gpuscope::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Entries = std::vector<nvtxPayloadSchemaEntry_t>;

constexpr uint32_t kDomain = 7;

nvtxPayloadSchemaEntry_t Entry(uint64_t type, const char* name, uint64_t offset = 0,
                               uint64_t detail = 0, uint64_t flags = 0) {
  return {flags, type, name, nullptr, detail, offset, nullptr, nullptr};
}

uint64_t Register(const Entries& entries) {
  nvtxPayloadSchemaAttr_t schema{};
  schema.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES;
  schema.type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC;
  schema.entries = entries.data();
  schema.numEntries = entries.size();
  return runtime::RegisterPayloadSchema(kDomain, &schema);
}

std::vector<std::string> Decode(nvtxPayloadData_t payload, uint32_t domain = kDomain) {
  gpuscope_arg arguments[runtime::kMaxPayloadFields];
  const size_t count = runtime::DecodePayloads(domain, &payload, 1, absl::MakeSpan(arguments));
  std::vector<std::string> texts;
  for (const gpuscope_arg& argument : absl::MakeSpan(arguments, count)) {
    std::string& text = texts.emplace_back(absl::StrCat(events::View(argument.key), "="));
    if (argument.type == GPUSCOPE_ARG_INT) absl::StrAppend(&text, argument.value.as_int);
    if (argument.type == GPUSCOPE_ARG_UINT) absl::StrAppend(&text, argument.value.as_uint);
    if (argument.type == GPUSCOPE_ARG_DOUBLE) absl::StrAppend(&text, argument.value.as_double);
    if (argument.type == GPUSCOPE_ARG_TEXT) {
      absl::StrAppend(&text, events::View(argument.value.as_text));
    }
  }
  return texts;
}

TEST(NvtxPayloads, FieldsWithNoOffsetsAreAlignedAsInAStruct) {
  const nvtxPayloadEnum_t values[] = {{"Sum", 0, 0}, {"Max", 2, 0}};
  nvtxPayloadEnumAttr_t operations{
      ~uint64_t{NVTX_PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID}, nullptr, values, 2, 4, 0, nullptr};
  const struct {
    int8_t small = -3;
    size_t bytes = 4096;
    char text[3] = {'a', 'b', 'c'};
    float ratio = 0.5;
    int operation = 2;
  } payload;
  const uint64_t id = Register(
      {Entry(NVTX_PAYLOAD_ENTRY_TYPE_INT8, "small"), Entry(NVTX_PAYLOAD_ENTRY_TYPE_SIZE, "bytes"),
       Entry(NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, "text", 0, 3),
       Entry(NVTX_PAYLOAD_ENTRY_TYPE_FLOAT, "ratio"),
       Entry(runtime::RegisterPayloadEnum(kDomain, &operations), "operation")});
  EXPECT_THAT(Decode({id, sizeof payload, &payload}),
              ElementsAre("small=-3", "bytes=4096", "text=abc", "ratio=0.5", "operation=Max"));
  EXPECT_THAT(Decode({id, 18, &payload}), ElementsAre("small=-3", "bytes=4096"));
  EXPECT_THAT(Decode({id, SIZE_MAX, &payload}), IsEmpty());
  EXPECT_THAT(Decode({id, sizeof payload, nullptr}), IsEmpty());
  EXPECT_THAT(Decode({id, sizeof payload, &payload}, kDomain + 1), IsEmpty());
}

TEST(NvtxPayloads, WhatFollowsAFieldOfUnknownSizeIsReadOnlyIfItHasAnOffset) {
  const uint64_t payload[4] = {1, 2, 3, 4};
  const uint64_t id = Register({Entry(NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, "pointer"),
                                Entry(NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "lost"),
                                Entry(NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "far", UINT64_MAX - 3),
                                Entry(NVTX_PAYLOAD_ENTRY_TYPE_UINT64, nullptr, 16),
                                Entry(NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "found")});
  EXPECT_THAT(Decode({id, sizeof payload, payload}), ElementsAre("found=4"));
  EXPECT_EQ(runtime::RegisterPayloadSchema(kDomain, nullptr), 0U);
}

TEST(NvtxPayloads, NoSchemaLeadsOutsideThePayload) {
  std::mt19937_64 random(1);
  const auto small_or_any = [&] { return random() % 8 == 0 ? random() : random() % 80; };
  // A byte from beyond the payload would show in a value.
  const std::string memory = std::string(24, '\0') + std::string(200, 'X');
  size_t fields = 0;
  for (int round = 0; round < 150; ++round) {
    Entries entries(40);
    for (auto& entry : entries) {
      entry = Entry(1 + small_or_any(), "f", small_or_any() / 2, small_or_any(),
                    random() % 8 == 0 ? random() : 0);
    }
    for (const std::string& text : Decode({Register(entries), 24, memory.data()})) {
      EXPECT_THAT(text, ::testing::AnyOf("f=0", "f="));
      ++fields;
    }
  }
  EXPECT_GT(fields, 100U);
}

}  // namespace
}  // namespace gpuscope::testing
