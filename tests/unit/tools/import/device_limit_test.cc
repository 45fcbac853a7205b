#include "tools/import/device_limit.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "tools/import/traces.h"

namespace gpuscope::testing {
namespace {

absl::Status ImportDevices(size_t count, bool has_track_for_each) {
  std::string text = "[";
  for (size_t device = 0; device < count; ++device) {
    absl::StrAppend(&text, R"({"ph":"X","cat":"kernel","name":"k","ts":1,"dur":1,"pid":)",
                    has_track_for_each ? device : 0, R"(,"args":{"device":)", device, "}},");
  }
  return import::ParseTraces(text + "]").status();
}

TEST(DeviceLimit, HoldsHoweverTheDevicesAreLaidOut) {
  for (const bool has_track_for_each : {false, true}) {
    EXPECT_TRUE(ImportDevices(import::kMaxDevices, has_track_for_each).ok());
    EXPECT_EQ(ImportDevices(import::kMaxDevices + 2, has_track_for_each).message(),
              "it is over the limit of 65536 devices");
  }
}

}  // namespace
}  // namespace gpuscope::testing
