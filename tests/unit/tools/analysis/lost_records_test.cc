#include "tools/analysis/lost_records.h"

#include <gtest/gtest.h>

namespace gpuscope::testing {
namespace {

TEST(LostRecords, OnlySomeLossesHideGpuWork) {
  for (const char* reason : {"cupti_dropped", "attached_late", "cut_short", "unreadable_file",
                             "gpu_records_missing", "profiler_stopped"}) {
    EXPECT_TRUE(analysis::HidesGpuWork(reason)) << reason;
  }
  for (const char* reason : {"text_truncated", "host_buffer_full", "profiler_warning", ""}) {
    EXPECT_FALSE(analysis::HidesGpuWork(reason)) << reason;
  }
}

TEST(LostRecords, ALossAtAnEndLeavesTheMiddleWhole) {
  model::Trace trace;
  trace.losses = {{"attached_late", 1}, {"cut_short", 1}};
  EXPECT_FALSE(analysis::LostCudaRecords(trace));
  trace.losses["profiler_dropped"] = 1;
  EXPECT_TRUE(analysis::LostCudaRecords(trace));
  EXPECT_FALSE(analysis::LostHostRecords(trace));
}

}  // namespace
}  // namespace gpuscope::testing
