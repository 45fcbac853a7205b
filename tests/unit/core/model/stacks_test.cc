// Tests which frame of a call stack is blamed.
#include "core/model/stacks.h"

#include <gtest/gtest.h>

namespace gpuscope::model {
namespace {

struct Frame {
  const char* module;
  const char* function = "";
  const char* file = "";
};

// The place that is blamed among `frames`, which come innermost first; "" if none is.
std::string Blamed(const std::vector<Frame>& frames) {
  format::Records records;
  format::Stack row;
  row.offset = 0x10;
  row.line = 7;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    row.module = records.strings.Intern(frame->module);
    row.function = records.strings.Intern(frame->function);
    row.file = records.strings.Intern(frame->file);
    row.caller = records.stacks.Intern(row);
  }
  const std::vector<SourceLine> lines = BlamedLines(records, row.caller);
  return lines.empty() ? "" : PlaceName(lines.front());
}

TEST(Blame, PassesOverCudaItsLibrariesAndInlineWrappers) {
  EXPECT_EQ(Blamed({{"/opt/lib/libgpuscope.so.1"},
                    {"/usr/lib/libcupti.so.13"},
                    {"/usr/lib/libcuda.so.580.65"},
                    {"/usr/lib/libcublasLt.so.13"},
                    {"/bin/app", "cudaMalloc", "/usr/local/cuda/include/cuda_runtime.h"},
                    {"/bin/app", "allocate", "/cuda/include/cccl/thrust/device_allocator.h"},
                    {"/bin/app", "operator()", "/usr/include/c++/12/bits/unique_ptr.h"},
                    {"/bin/app", "Upload", "/src/thrust/model.cu"},
                    {"/bin/app", "main", "/src/main.cc"}}),
            "Upload at model.cu:7");
}

TEST(Blame, PassesOverAllThatIsInsideAStaticallyLinkedCall) {
  EXPECT_EQ(Blamed({{"libcuda.so.1"}, {"app"}, {"app", "cudaMemcpy"}, {"app", "Upload"}}),
            "Upload at app+0x10");
  EXPECT_EQ(Blamed({{"app", "cudaFree"}, {"app", "commFree"}, {"app", "ncclCommDestroy"}, {"app"}}),
            "app+0x10");
}

TEST(Blame, PassesOverTheHostFunctionOfAKernelButNotOverItsLaunch) {
  const Frame stub = {"app", "__device_stub__ZN6layers4spinIfEEvT_", "model.cudafe1.stub.c"};
  const Frame wrapper = {"app", "layers::__wrapper__device_stub_spin", "model.cudafe1.stub.c"};
  const Frame kernel = {"app", "layers::spin", "kernels.cu"};
  const Frame launch = {"app", "Forward", "model.cu"};
  EXPECT_EQ(Blamed({stub, kernel, launch}), "Forward at model.cu:7");
  EXPECT_EQ(Blamed({stub, wrapper, kernel, launch}), "Forward at model.cu:7");
  EXPECT_EQ(Blamed({stub, launch, {"app", "main", "main.cc"}}), "Forward at model.cu:7");
  EXPECT_EQ(Blamed({stub, kernel, {"app", "spin", "ops.cu"}, launch}), "spin at ops.cu:7");
}

TEST(Blame, PassesOverAStaticallyLinkedPoll) {
  EXPECT_EQ(Blamed({{"app"}, {"app", "cudaEventQuery"}, {"app", "Wait"}}), "Wait at app+0x10");
}

TEST(Blame, TakesTheProgramsOwnWrappersAndCallbacksForTheProgram) {
  EXPECT_EQ(Blamed({{"app", "cudaMalloc"}, {"app", "cudaMallocOrDie", "util.cc"}}),
            "cudaMallocOrDie at util.cc:7");
  EXPECT_EQ(Blamed({{"libgpuscope.so.1"}, {"app", "OnDone", "pool.cc"}, {"libcuda.so.1"}}),
            "OnDone at pool.cc:7");
}

TEST(Blame, PassesOverTorchAndBuiltInsInAPythonStack) {
  EXPECT_EQ(Blamed({{"", "<built-in method item of Tensor object at 0x7f00>"},
                    {"", "__format__", "torch/_tensor.py"},
                    {"", "nn.Module: Linear_0"},
                    {"", "_call_impl", "/env/site-packages/torch/nn/modules/module.py"},
                    {"", "train", "/home/me/torch/train.py"}}),
            "train at train.py:7");
}

TEST(Blame, PassesOverPythonsOwnModulesAndArrayLibraries) {
  EXPECT_EQ(
      Blamed({{"", "wait", "/usr/lib/python3.11/threading.py"},
              {"", "get", "queue.py"},
              {"", "asarray", "/env/lib/python3.12/site-packages/cupy/_creation/from_data.py"},
              {"", "run", "triton/runtime/jit.py"},
              {"", "serve", "/srv/app/queue.py"}}),
      "serve at queue.py:7");
}

TEST(Blame, FallsBackOnTheInnermostFrameOfALibrary) {
  EXPECT_EQ(Blamed({{"libcudart.so.13"},
                    {"libtorch_cuda.so", "at::native::copy_kernel_cuda"},
                    {"libtorch_python.so"},
                    {"/usr/bin/python3.11", "_PyEval_EvalFrameDefault"},
                    {"libc.so.6"}}),
            "at::native::copy_kernel_cuda at libtorch_cuda.so+0x10");
  EXPECT_EQ(Blamed({{"", "<built-in function print>"}, {"", "step", "torch/optim/adam.py"}}),
            "step at adam.py:7");
  EXPECT_EQ(Blamed({{"app", "std::thread::_State_impl::_M_run"}, {"libstdc++.so.6"}}),
            "std::thread::_State_impl::_M_run at app+0x10");
  EXPECT_EQ(Blamed({{"libcupti.so.13"}, {"libcuda.so.1"}, {"libc.so.6"}}), "");
}

TEST(Blame, NamesAFrameThatHasOnlyAFunction) { EXPECT_EQ(Blamed({{"", "forward"}}), "forward"); }

}  // namespace
}  // namespace gpuscope::model
