// Tests that the files of profilers which gpuscope does not read are refused by name.
#include <gmock/gmock.h>

#include "support/database.h"
#include "support/sandbox.h"
#include "support/torch_file.h"

namespace gpuscope::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

TEST(OtherFormats, AreNamedByTheirContentWithWhatToDo) {
  const struct {
    std::string bytes, name, advice;
  } files[] = {
      {"\x0A\x11\x08\x01\x12\x0D/device:GPU:0", "XProf", "gpuscope record"},
      {R"({"traceEvents": [{"ph": "M", "name": "process_name", "args": {"name": "/host:CPU"}}]})",
       "JAX", "nsys profile"},
      {R"([{"cat" : "Session", "ph" : "X", "name" : "model_run", "ts" : 1, "dur" : 9},
           {"cat" : "Kernel", "ph" : "X", "name" : "k", "ts" : 2, "dur" : 5}])",
       "ONNX Runtime", "gpuscope record"},
      {R"([{"cat": "Kernel", "ph": "X", "name": "k", "ts": 2, "dur": 5, "args": {"grid_x": "1"}}])",
       "ONNX Runtime", "gpuscope record"},
      {R"({"traceEvents": [{"cat": "CudaRuntime", "ph": "X"}, {"cat": "Kernel", "ph": "X", "ts": 1}]})",
       "PaddlePaddle", "gpuscope record"},
      {R"({"rocprofiler-sdk-tool": [{"buffer_records": {}}]})", "rocprofv3", "torch.profiler"},
      {R"({"traceEvents": [{}, {"ph": "X", "name": "k", "args": {"BeginNs": "5"}}]})", "rocprof",
       "torch.profiler"},
      {R"("Kind","Agent_Id","Kernel_Name","Correlation_Id","Start_Timestamp")", "rocprofv3",
       "torch.profiler"},
      {R"([{"name": "add", "ph": "X", "ts": 1, "dur": 9, "pid": "CPU functions"}])",
       "legacy autograd", "export_chrome_trace"},
      {std::string("NVR\0\x10", 5), "Nsight Compute", "nsys profile"},
      {R"("ID","Process ID","Process Name","Host Name","Kernel Name")", "Nsight Compute",
       "nsys profile"},
      {"Time (%),Total Time (ns),Instances", "nsys stats", "--type sqlite"},
      {"\x80\x04\x95}\x94(\x8C\x08segments", "memory snapshot", "profile_memory=True"},
      {R"({"segments": [], "device_traces": [[]]})", "memory snapshot", "memory_viz"}};
  for (const auto& [bytes, name, advice] : files) {
    EXPECT_THAT(std::string(import::ParseTraces(bytes).status().message()),
                AllOf(HasSubstr(name), HasSubstr(advice)));
  }
}

TEST(OtherFormats, ADatabaseIsNamedByItsTables) {
  const Sandbox sandbox;
  for (const auto& [table, name] :
       {std::pair("rocpd_kernel_dispatch_1", "rocprofv3"), {"StringTable", "nvprof"}}) {
    const std::string path = sandbox.folder() / "run.db";
    RunSql(path, absl::StrCat("CREATE TABLE ", table, " (id)"));
    EXPECT_THAT(std::string(import::LoadTraces(path).status().message()), HasSubstr(name));
    std::filesystem::remove(path);
  }
}

TEST(OtherFormats, ANameInAPyTorchTraceIsNoSignOfThem) {
  TorchFile file;
  file.Event("user_annotation", "/device:GPU:0", 0, 20, R"("grid_x": 4)");
  file.Kernel(file.Launch(1), 10, 5);
  EXPECT_EQ(file.Import().records.operations.size(), 1U);
}

}  // namespace
}  // namespace gpuscope::testing
