#include "runtime/cupti/library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/files.h"
#include "runtime/cupti/cuda_driver.h"
#include "runtime/cupti/search.h"
#include "runtime/os/find_function.h"

namespace gpuscope::runtime {
namespace {

// Goes by the file's name, libcuda.so.580.95.05: the driver may be starting, and cannot be asked.
bool DriverPredatesCuda13() {
  constexpr int kFirstCuda13Driver = 580;
  constexpr int kMinDriverNumber = 100;
  std::error_code error;
  const std::string file = std::filesystem::canonical(LoadedLibraryPath("libcuda.so.1"), error);
  const std::vector<absl::string_view> parts = absl::StrSplit(base::BaseName(file), '.');
  int release = 0;
  return parts.size() > 2 && absl::SimpleAtoi(parts[2], &release) && release >= kMinDriverNumber &&
         release < kFirstCuda13Driver;
}

// The libraries to try, best first. For each release the bare soname comes first, for the loader to
// find.
CuptiSearch Candidates(bool old_driver) {
  for (const char* soname : {"libcupti.so.13", "libcupti.so.12"}) {
    if (!LoadedLibraryPath(soname).empty()) return {{soname}, {}};
  }
  std::vector<int> majors = {13, 12};
  if (!LoadedLibraryPath("libcudart.so.12").empty()) majors = {12, 13};
  if (old_driver) majors = {12};
  std::error_code ignored;
  const std::string library =
      std::filesystem::canonical(LoadedLibraryPath(GPUSCOPE_SONAME), ignored);
  CuptiSearch all;
  for (const int major : majors) {
    const CuptiSearch search = SearchForCupti(
        major, LoadedLibraryPath(absl::StrCat("libcudart.so.", major)), library, secure_getenv);
    all.files.push_back(absl::StrCat("libcupti.so.", major));
    all.files.insert(all.files.end(), search.files.begin(), search.files.end());
    for (const std::string& place : search.places) {
      if (!absl::c_linear_search(all.places, place)) all.places.push_back(place);
    }
  }
  return all;
}

absl::Status Bind(void* handle, CuptiLibrary& cupti) {
  absl::Status status;
  const auto require = [&](auto& function, const char* name) {
    if (FindFunction(handle, name, function)) return;
    status.Update(absl::NotFoundError(absl::StrCat(cupti.soname, " lacks ", name)));
  };
  require(cupti.get_version, "cuptiGetVersion");
  require(cupti.get_result_string, "cuptiGetResultString");
  require(cupti.get_timestamp, "cuptiGetTimestamp");
  require(cupti.get_callback_name, "cuptiGetCallbackName");
  require(cupti.get_graph_node_id, "cuptiGetGraphNodeId");
  require(cupti.get_device_id, "cuptiGetDeviceId");
  require(cupti.subscribe, "cuptiSubscribe");
  require(cupti.unsubscribe, "cuptiUnsubscribe");
  require(cupti.enable_callback, "cuptiEnableCallback");
  require(cupti.set_thread_id_type, "cuptiSetThreadIdType");
  require(cupti.set_attribute, "cuptiActivitySetAttribute");
  require(cupti.register_callbacks, "cuptiActivityRegisterCallbacks");
  require(cupti.enable, "cuptiActivityEnable");
  require(cupti.enable_and_dump, "cuptiActivityEnableAndDump");
  require(cupti.disable, "cuptiActivityDisable");
  require(cupti.flush_all, "cuptiActivityFlushAll");
  require(cupti.get_next_record, "cuptiActivityGetNextRecord");
  require(cupti.get_dropped_records, "cuptiActivityGetNumDroppedRecords");
  FindFunction(handle, "cuptiGetGraphId", cupti.get_graph_id);
  FindFunction(handle, "cuptiGetGraphExecId", cupti.get_executable_graph_id);
  FindFunction(handle, "cuptiActivityEnableRuntimeApi", cupti.enable_runtime_call);
  FindFunction(handle, "cuptiActivityEnableDriverApi", cupti.enable_driver_call);
  FindFunction(handle, "cuptiActivityEnableAllSyncRecords", cupti.enable_all_sync_records);
  FindFunction(handle, "cuptiActivityEnableHWTrace", cupti.enable_hardware_trace);
  return status;
}

CUptiResult SetFlag(const CuptiLibrary& cupti, CUpti_ActivityAttribute attribute, bool on) {
  uint8_t value = on ? 1 : 0;
  size_t size = sizeof value;
  return cupti.set_attribute(attribute, &size, &value);
}

CUptiResult SetBufferFlags(const CuptiLibrary& cupti, bool per_thread, bool zeroed) {
  // CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, which headers before 12.3 lack.
  constexpr auto kPerThreadBuffers = static_cast<CUpti_ActivityAttribute>(9);
  const CUptiResult first = cupti.version >= cuda_api::kCupti12_3
                                ? SetFlag(cupti, kPerThreadBuffers, per_thread)
                                : CUPTI_SUCCESS;
  const CUptiResult second = SetFlag(cupti, CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, zeroed);
  return first != CUPTI_SUCCESS ? first : second;
}

}  // namespace

absl::StatusOr<CuptiLibrary> CuptiLibrary::Load(const std::string& path, uint32_t driver_version) {
  constexpr uint32_t kCuda13 = 13000;
  const bool old_driver = driver_version != 0 ? driver_version < kCuda13 : DriverPredatesCuda13();
  const CuptiSearch search = path.empty() ? Candidates(old_driver) : CuptiSearch{{path}, {}};
  std::string error;
  for (const std::string& candidate : search.files) {
    const bool was_in_process = !LoadedLibraryPath(candidate).empty();
    void* const handle = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (handle == nullptr) {
      const char* const reason = dlerror();
      // A bare soname that the loader does not find is expected, and not worth reporting.
      if (!path.empty() || absl::StrContains(candidate, '/')) error = reason;
      continue;
    }
    CuptiLibrary cupti;
    cupti.soname = std::string(base::BaseName(candidate));
    cupti.was_in_process = was_in_process;
    if (absl::Status status = Bind(handle, cupti); !status.ok()) return status;
    // CUPTI 13 is recognised by an entry point, since 13.2 cannot be asked its version without a
    // driver that suits it.
    if (void (*newer)() = nullptr; old_driver && FindFunction(handle, "cuptiSubscribe_v2", newer)) {
      return absl::FailedPreconditionError(absl::StrCat(
          candidate,
          " needs a CUDA 13 driver; set GPUSCOPE_CUPTI to the path of a libcupti.so.12"));
    }
    if (const CUptiResult result = cupti.get_version(&cupti.version); result != CUPTI_SUCCESS) {
      return absl::UnavailableError(absl::StrCat("CUPTI is unavailable: cuptiGetVersion in ",
                                                 cupti.soname, " gave ", cupti.Describe(result)));
    }
    if (cupti.version < cuda_api::kCupti12_1) {
      return absl::FailedPreconditionError(absl::StrCat(candidate, " is older than CUPTI 12.1"));
    }
    return cupti;
  }
  if (!path.empty())
    return absl::NotFoundError(absl::StrCat("no CUPTI at GPUSCOPE_CUPTI: ", error));
  return absl::NotFoundError(absl::StrCat(
      "no CUPTI", old_driver ? " 12" : "", " on the loader's path or under ",
      absl::StrJoin(search.places, ", "), error.empty() ? "" : absl::StrCat(" (", error, ")"),
      "; set GPUSCOPE_CUPTI to the path of libcupti.so, or CUDA_HOME to the toolkit"));
}

// A buffer for each thread would empty a fixed pool in a server with many threads.
CUptiResult CuptiLibrary::UseSharedZeroedBuffers() const {
  return SetBufferFlags(*this, /*per_thread=*/false, /*zeroed=*/true);
}

CUptiResult CuptiLibrary::AcceptDirtyBuffers() const {
  return SetFlag(*this, CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, false);
}

CUptiResult CuptiLibrary::UseDefaultBuffers() const {
  return SetBufferFlags(*this, /*per_thread=*/version >= cuda_api::kCupti13_0, /*zeroed=*/false);
}

std::string CuptiLibrary::Describe(CUptiResult result) const {
  const char* name = nullptr;
  if (get_result_string(result, &name) != CUPTI_SUCCESS || name == nullptr) name = "error";
  return absl::StrCat(name, " (", static_cast<int>(result), ")");
}

}  // namespace gpuscope::runtime
