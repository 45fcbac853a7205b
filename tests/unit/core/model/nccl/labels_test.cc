// Tests how kernels are labelled with their collective and its size.
#include "core/model/nccl/labels.h"

#include <gmock/gmock.h>

#include "core/model/nccl/collective_names.h"
#include "support/job_builder.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using ::testing::ElementsAre;

TEST(CollectiveNames, CommunicationKernelsAreKnownWithAndWithoutNccl) {
  const std::pair<const char*, const char*> kernels[] = {
      {"ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t(ncclWorkElem)", "SendRecv"},
      {"_Z31ncclDevKernel_AllGather_RING_LL24ncclDevKernelArgsStorageILm4096EE", "AllGather"},
      {"ncclDevKernel_ReduceScatter_Sum_bf16_RING_LL", "ReduceScatter"},
      {"ncclDevKernel_Reduce_Sum_f32_RING_LL", "Reduce"},
      {"ncclDevKernel_Generic(ncclDevKernelArgsStorage<4096ul>)", "Other"},
      {"rccl_main_kernel(Work*)", "Other"},
      {"void (anonymous namespace)::multimem_all_reduce_kernel<float, 16>(float*)", "AllReduce"},
      {"two_shot_all_reduce_kernel_inplace", "AllReduce"},
      {"void tensorrt_llm::kernels::oneShotAllReduceKernel<half, 8>(Params)", "AllReduce"},
      {"void vllm::cross_device_reduce_1stage<__half, 4>(vllm::RankData*)", "AllReduce"},
      {"flashinfer::allreduce_fusion_kernel_oneshot_lamport", "AllReduce"},
      {"nvshmemi_proxy_rma_entrypoint(void*)", "Other"},
      {"void dpsk::ep::internode::dispatch_ll<true, 3>(void*)", "Dispatch"},
      {"void dpsk::ep::internode::cached_notify<false>(int)", "Other"},
      {"EpCombineIntraNodeKernel_bf16", "Combine"},
      {"void tensorrt_llm::kernels::moe_comm::moeA2ADispatchKernel<8>(int*)", "Dispatch"},
      {"a2a_combine_send_kernel", "Combine"},
      {"mscclKernel_Sum_half_Simple_false", "Other"},
      {"void quickreduce::allreduce_prototype_twoshot<half>(half*)", "AllReduce"},
      {"void barrier_on_stream_kernel_threadgroup<(threadgroup_t)1>(int, int)", "Barrier"},
      {"void deep_ep::intranode::dispatch<8, 512>(int4*)", "Dispatch"},
      {"void deep_ep::internode_ll::combine<7168>(void*)", "Combine"}};
  for (const auto& [name, collective] : kernels) {
    EXPECT_EQ(model::CollectiveOfKernel(name), collective) << name;
  }
}

TEST(CollectiveNames, KernelsThatOnlyComputeAreNotTakenForCommunication) {
  for (const char* name :
       {"void at::native::reduce_kernel<512, 1, ReduceOp<float>>(ReduceOp<float>)",
        "void at::native::vectorized_gather_kernel<16, long>(char*)",
        "_scatter_gather_elementwise_kernel",
        "splitKreduce_kernel",
        "small_reduce_kernel",
        "smallGather",
        "reduce_all_kernel",
        "scatter_reduce",
        "block_all_reduce_sum_f32",
        "WarpAllReduce",
        "triton_poi_fused_add_all_reduce_0",
        "broadcast_add",
        "moe_dispatch",
        "asyncClear",
        "deepep_permute_triton_kernel",
        "_fwd_kernel_ep_scatter_1",
        "moeA2APrepareDispatchKernel",
        "flash_fwd_mla_combine_kernel",
        "void softmax<Allreduce<4>>(AllGather*)",
        "deep_ep::layout::get_dispatch_layout",
        ""}) {
    EXPECT_EQ(model::CollectiveOfKernel(name), "") << name;
  }
}

TEST(CollectiveNames, FrameworksSpellingsBecomeOne) {
  EXPECT_EQ(model::CollectiveIn("_allgather_base"), "AllGather");
  EXPECT_EQ(model::CollectiveIn("nccl:all_to_allv"), "AllToAll");
  EXPECT_EQ(model::CollectiveIn("ncclAlltoAll"), "AllToAll");
  EXPECT_EQ(model::CollectiveIn("ncclCommInitRank"), "");
}

class NcclGroups : public ::testing::Test {
 protected:
  // Adds one of NCCL's ranges, 10 ns long, which launches one kernel on each of the devices.
  void Range(const char* name, uint64_t bytes = 0, const std::vector<uint32_t>& devices = {}) {
    format::Records& records = builder_.records;
    format::Scope& scope = builder_.Scope(name, now_ns_, now_ns_ + 10);
    scope.site =
        records.sites.Intern({records.strings.Intern(name), records.strings.Intern("NCCL")});
    if (bytes != 0) {
      scope.first_argument = static_cast<uint32_t>(records.arguments.size());
      scope.argument_count = 1;
      records.arguments.push_back(
          {bytes, records.strings.Intern("Message size [bytes]"), pb::ARGUMENT_UINT});
    }
    for (const uint32_t device : devices) {
      AddKernel(builder_, "ncclDevKernel_Generic", 500, 600, device,
                builder_.Launch(now_ns_ + 1, now_ns_ + 2));
    }
    now_ns_ += 20;
  }

  static std::vector<uint64_t> Sizes(const model::Trace& trace) {
    std::vector<uint64_t> sizes;
    sizes.reserve(trace.records.operations.size());
    for (const auto& kernel : trace.records.operations)
      sizes.push_back(trace.ShapeOf(kernel).bytes);
    return sizes;
  }

  TraceBuilder builder_;
  int64_t now_ns_ = 100;
};

TEST_F(NcclGroups, EqualCallsForEachDeviceGiveEachKernelItsSize) {
  Range("ncclGroupStart");
  Range("ncclAllReduce", 64);
  Range("ncclAllReduce", 64);
  Range("ncclGroupEnd", 0, {0, 1});
  EXPECT_THAT(Sizes(builder_.Build()), ElementsAre(64, 64));
}

TEST_F(NcclGroups, UnequalOnesDoNot) {
  Range("ncclGroupStart");
  Range("ncclAllReduce", 64);
  Range("ncclAllReduce", 32);
  Range("ncclGroupEnd", 0, {0, 1});
  EXPECT_THAT(Sizes(builder_.Build()), ElementsAre(0, 0));
}

TEST_F(NcclGroups, OneThatBeganBeforeTheTraceHasNoSizeAndNoScope) {
  Range("ncclAllReduce", 64);
  Range("ncclGroupEnd", 0, {0});
  const model::Trace trace = builder_.Build();
  EXPECT_THAT(Sizes(trace), ElementsAre(0));
  EXPECT_EQ(ScopeCounts(trace), (Counts{{"ncclAllReduce", 1}, {"ncclGroupEnd", 1}}));
}

TEST_F(NcclGroups, OneThatCrossesAScopeKeepsItsSizeButGetsNoScope) {
  builder_.Scope("begin", 90, 115);
  Range("ncclGroupStart");
  Range("ncclSend", 64);
  Range("ncclGroupEnd", 0, {0});
  const model::Trace trace = builder_.Build();
  EXPECT_THAT(Sizes(trace), ElementsAre(64));
  EXPECT_EQ(ScopeCounts(trace).size(), 4U);
}

TEST_F(NcclGroups, OneInsideACallLaunchesThatCall) {
  Range("ncclSend", 64);
  builder_.records.scopes[0].duration_ns = 55;
  Range("ncclGroupStart");
  Range("ncclGroupEnd", 0, {0});
  Range("ncclGroupStart");
  Range("ncclGroupEnd", 0, {0});
  EXPECT_THAT(Sizes(builder_.Build()), ElementsAre(64, 0));
}

TEST_F(NcclGroups, BuildingATraceAgainAddsNoSecondScope) {
  Range("ncclGroupStart");
  Range("ncclSend", 64);
  Range("ncclGroupEnd", 0, {0});
  model::Trace once = builder_.Build();
  const Counts scopes = ScopeCounts(once);
  EXPECT_EQ(scopes.at("ncclGroup/ncclSend"), 1);
  EXPECT_EQ(ScopeCounts(TraceBuilder{std::move(once.records)}.Build()), scopes);
}

}  // namespace
}  // namespace gpuscope::testing
