// Finds and loads CUPTI. Every call into it goes through the table here.
#pragma once

#include <cupti.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "core/cuda_api/cupti_versions.h"

namespace gpuscope::runtime {

struct CuptiLibrary {
  // `path`, unless empty, is the only place to look. The driver must be known to work: without
  // one, some versions overflow the stack in their first call. `driver_version` is 0 if the driver
  // cannot be asked.
  static absl::StatusOr<CuptiLibrary> Load(const std::string& path, uint32_t driver_version = 0);

  // Call before the buffer callbacks are registered. They must then lend only zeroed buffers.
  CUptiResult UseSharedZeroedBuffers() const;
  // Makes CUPTI zero buffers itself again, so that another client may lend it dirty ones.
  CUptiResult AcceptDirtyBuffers() const;
  // Undoes UseSharedZeroedBuffers.
  CUptiResult UseDefaultBuffers() const;

  // "CUPTI_ERROR_NOT_INITIALIZED (15)"
  std::string Describe(CUptiResult result) const;

  std::string soname;
  uint32_t version = 0;
  bool was_in_process = false;  // so something else there may use it too

  decltype(&cuptiGetVersion) get_version = nullptr;
  decltype(&cuptiGetResultString) get_result_string = nullptr;
  decltype(&cuptiGetTimestamp) get_timestamp = nullptr;
  decltype(&cuptiGetCallbackName) get_callback_name = nullptr;
  decltype(&cuptiGetGraphNodeId) get_graph_node_id = nullptr;
  decltype(&cuptiGetDeviceId) get_device_id = nullptr;
  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiUnsubscribe) unsubscribe = nullptr;
  decltype(&cuptiEnableCallback) enable_callback = nullptr;
  decltype(&cuptiSetThreadIdType) set_thread_id_type = nullptr;
  decltype(&cuptiActivitySetAttribute) set_attribute = nullptr;
  decltype(&cuptiActivityRegisterCallbacks) register_callbacks = nullptr;
  decltype(&cuptiActivityEnable) enable = nullptr;
  decltype(&cuptiActivityEnable) enable_and_dump = nullptr;
  decltype(&cuptiActivityDisable) disable = nullptr;
  decltype(&cuptiActivityFlushAll) flush_all = nullptr;
  decltype(&cuptiActivityGetNextRecord) get_next_record = nullptr;
  decltype(&cuptiActivityGetNumDroppedRecords) get_dropped_records = nullptr;

  // Null in versions that lack them.
  CUptiResult (*get_graph_id)(CUgraph, uint32_t*) = nullptr;
  CUptiResult (*get_executable_graph_id)(CUgraphExec, uint32_t*) = nullptr;
  CUptiResult (*enable_runtime_call)(CUpti_CallbackId, uint8_t) = nullptr;
  CUptiResult (*enable_driver_call)(CUpti_CallbackId, uint8_t) = nullptr;
  CUptiResult (*enable_all_sync_records)(uint8_t) = nullptr;
  CUptiResult (*enable_hardware_trace)(uint8_t) = nullptr;
};

}  // namespace gpuscope::runtime
