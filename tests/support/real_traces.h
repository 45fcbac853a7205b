// For tests that read traces from real GPUs, and are skipped where there are none.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "support/sandbox.h"

namespace gpuscope::testing {

class RealTraceTest : public ::testing::Test {
 protected:
  void SetUp() override {
    folder_ = std::string(absl::NullSafeStringView(std::getenv("GPUSCOPE_TEST_TRACES")));
    if (folder_.empty()) GTEST_SKIP() << "it needs the real traces in GPUSCOPE_TEST_TRACES";
  }
  std::string Path(const std::string& name) const { return folder_ / (name + ".json.gz"); }

  Sandbox sandbox_;
  std::filesystem::path folder_;
};

// The same for the runs before and after a fix, and the traces of serving engines.
class RealCaseTest : public RealTraceTest {
 protected:
  void SetUp() override {
    folder_ = std::string(absl::NullSafeStringView(std::getenv("GPUSCOPE_TEST_CASES")));
    if (folder_.empty()) GTEST_SKIP() << "it needs the traces in GPUSCOPE_TEST_CASES";
  }
};

}  // namespace gpuscope::testing
