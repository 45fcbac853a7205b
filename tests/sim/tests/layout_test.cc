// Record layouts and entry points, against NVIDIA's library and headers.
#include <dlfcn.h>

#include <map>
#include <set>
#include <utility>

#include "tests/harness.h"

namespace sim {
namespace {

// Needs two devices. Returns the one buffer, which holds every kind of record.
std::vector<uint8_t> RecordEveryKind() {
  Client::Get().Attach();
  void* here = DeviceMemory(8);
  cudaSetDevice(1);
  cudaDeviceEnablePeerAccess(0, 0);
  void* there = nullptr;
  cudaMallocAsync(&there, 8, nullptr);
  cudaMemset(there, 0, 8);
  cudaMemcpy(there, "1234567", 8, cudaMemcpyHostToDevice);
  cudaMemcpyPeer(here, 0, there, 1, 8);
  cudaEvent_t event = nullptr;
  cudaEventCreate(&event);
  Spin(1);
  cudaEventRecord(event, nullptr);
  cudaEventSynchronize(event);
  cuptiActivityFlushAll(0);
  return Client::Get().Returned().at(0).bytes;
}

// The offset and kind of each record.
using Walked = std::vector<std::pair<size_t, CUpti_ActivityKind>>;

Walked Walk(decltype(&cuptiActivityGetNextRecord) next, uint8_t* buffer, size_t valid_bytes) {
  Walked walked;
  CUpti_Activity* record = nullptr;
  CUptiResult result = CUPTI_SUCCESS;
  while ((result = next(buffer, valid_bytes, &record)) == CUPTI_SUCCESS) {
    walked.emplace_back(reinterpret_cast<uint8_t*>(record) - buffer,
                        CUpti_ActivityKind{record->kind});
  }
  EXPECT_EQ(result, CUPTI_ERROR_MAX_LIMIT_REACHED);
  return walked;
}

TEST(SimLayout, RealCuptiFindsTheSameRecordsAndNames) {
  if (std::string(SIM_REAL_CUPTI).empty()) GTEST_SKIP() << "GPUSCOPE_REAL_CUPTI is not set";
  ExpectPasses({"DEVICES=2"}, [] {
    std::vector<uint8_t> bytes = RecordEveryKind();
    void* real = dlopen(SIM_REAL_CUPTI, RTLD_NOW | RTLD_LOCAL);
    ASSERT_NE(real, nullptr) << dlerror();
    const auto real_next = reinterpret_cast<decltype(&cuptiActivityGetNextRecord)>(
        dlsym(real, "cuptiActivityGetNextRecord"));
    ASSERT_NE(real_next, &cuptiActivityGetNextRecord);

    const Walked walked = Walk(cuptiActivityGetNextRecord, bytes.data(), bytes.size());
    std::set<CUpti_ActivityKind> kinds;
    for (const auto& [offset, kind] : walked) kinds.insert(kind);
    EXPECT_THAT(kinds, testing::UnorderedElementsAreArray(kAllKinds));
    EXPECT_EQ(Walk(real_next, bytes.data(), bytes.size()), walked);
    EXPECT_EQ(Walk(real_next, bytes.data(), bytes.size() - 8),
              Walk(cuptiActivityGetNextRecord, bytes.data(), bytes.size() - 8));

    const auto real_name =
        reinterpret_cast<decltype(&cuptiGetCallbackName)>(dlsym(real, "cuptiGetCallbackName"));
    for (const auto domain : {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API}) {
      for (uint32_t id = 0; id < 1000; ++id) {
        const char* ours = nullptr;
        const char* theirs = nullptr;
        EXPECT_EQ(cuptiGetCallbackName(domain, id, &ours), real_name(domain, id, &theirs)) << id;
        EXPECT_STREQ(ours, theirs);
      }
    }
  });
}

TEST(SimLayout, TheOldestReleaseHasTheOldStructs) {
  ExpectPasses({"DEVICES=2", "CUPTI=12.1"}, [] {
    const std::map<CUpti_ActivityKind, size_t> sizes = {
        {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, sizeof(CUpti_ActivityKernel9)},
        {CUPTI_ACTIVITY_KIND_MEMCPY, sizeof(CUpti_ActivityMemcpy5)},
        {CUPTI_ACTIVITY_KIND_CUDA_EVENT, sizeof(CUpti_ActivityCudaEvent)},
        {CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, sizeof(CUpti_ActivitySynchronization)},
        {CUPTI_ACTIVITY_KIND_MEMORY2, sizeof(CUpti_ActivityMemory3)},
        {CUPTI_ACTIVITY_KIND_MEMORY_POOL, sizeof(CUpti_ActivityMemoryPool2)},
        {CUPTI_ACTIVITY_KIND_DEVICE, sizeof(CUpti_ActivityDevice4)},
        {CUPTI_ACTIVITY_KIND_CONTEXT, sizeof(CUpti_ActivityContext)}};
    std::vector<uint8_t> bytes = RecordEveryKind();
    const Walked walked = Walk(cuptiActivityGetNextRecord, bytes.data(), bytes.size());
    std::map<CUpti_ActivityKind, size_t> steps;
    for (size_t i = 1; i < walked.size(); ++i) {
      steps[walked[i - 1].second] = walked[i].first - walked[i - 1].first;
    }
    EXPECT_THAT(steps, testing::IsSupersetOf(sizes));
  });
}

TEST(SimLayout, EachFolderHasItsOwnVersionAndEntryPoints) {
  struct Release {
    std::string path;
    uint32_t version;
    size_t entry_points;
  };
  for (const Release& release : std::vector<Release>{{"12.1/libcupti.so.12", 18, 0},
                                                     {"12.6/libcupti.so.12", 24, 3},
                                                     {"12.8/libcupti.so.12", 26, 4},
                                                     {"12.9/libcupti.so.12", 28, 4},
                                                     {"13.2/libcupti.so.13", 130202, 5},
                                                     {"13.5/libcupti.so.13", 130501, 5}}) {
    ExpectPasses({}, [&] {
      void* library = dlopen((SIM_FOLDER "/cupti-" + release.path).c_str(), RTLD_NOW);
      ASSERT_NE(library, nullptr) << dlerror();
      uint32_t version = 0;
      reinterpret_cast<decltype(&cuptiGetVersion)>(dlsym(library, "cuptiGetVersion"))(&version);
      EXPECT_EQ(version, release.version);
      size_t position = 0;
      for (const char* name :
           {"cuptiGetGraphExecId", "cuptiActivityEnableRuntimeApi", "cuptiActivityEnableDriverApi",
            "cuptiActivityEnableAllSyncRecords", "cuptiSubscribe_v2"}) {
        EXPECT_EQ(dlsym(library, name) != nullptr, position++ < release.entry_points) << name;
      }
    });
  }
}

}  // namespace
}  // namespace sim
