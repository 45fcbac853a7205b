// Finds and loads CUPTI. Every call into it goes through the table here.
#pragma once

#include <cupti.h>

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace gpuscope::sources {

// Values of cuptiGetVersion.
inline constexpr uint32_t kCupti12_1 = 18;
inline constexpr uint32_t kCupti12_2 = 20;        // reports its own fatal errors
inline constexpr uint32_t kCupti12_3 = 21;        // can keep a buffer for each thread
inline constexpr uint32_t kCupti12_6 = 24;        // traces whole graphs without crashing
inline constexpr uint32_t kCupti12_8 = 26;        // one copy record can stand for a batch
inline constexpr uint32_t kCupti12_9 = 27;        // survives being refused a buffer
inline constexpr uint32_t kCupti13_0 = 130000;    // event records need no device timestamps
inline constexpr uint32_t kCupti13_0_1 = 130001;  // kernel tracing can be disabled without deadlock
inline constexpr uint32_t kCupti13_1_1 = 130101;  // graph launches keep their ids after a pause
inline constexpr uint32_t kCupti13_3 = 130300;    // copy and fill nodes no longer leak
inline constexpr uint32_t kCupti13_4_1 = 130401;  // fixes crashes in hardware tracing
inline constexpr uint32_t kFirstUntestedCupti = 130600;

struct CuptiLibrary {
  // `path`, unless empty, is the only place to look. The driver must be known to work: without
  // one, some versions overflow the stack in their first call. `driver_version` is 0 if the driver
  // cannot be asked.
  static absl::StatusOr<CuptiLibrary> Load(const std::string& path, uint32_t driver_version = 0);

  // Call before the buffer callbacks are registered. They must then lend only zeroed buffers.
  void UseSharedZeroedBuffers() const;

  // "CUPTI_ERROR_NOT_INITIALIZED (15)"
  std::string Describe(CUptiResult result) const;

  std::string soname;
  uint32_t version = 0;

  decltype(&cuptiGetVersion) get_version = nullptr;
  decltype(&cuptiGetResultString) get_result_string = nullptr;
  decltype(&cuptiGetTimestamp) get_timestamp = nullptr;
  decltype(&cuptiGetCallbackName) get_callback_name = nullptr;
  decltype(&cuptiGetGraphNodeId) get_graph_node_id = nullptr;
  decltype(&cuptiGetDeviceId) get_device_id = nullptr;
  decltype(&cuptiSubscribe) subscribe = nullptr;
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
  CUptiResult (*enable_runtime_call)(CUpti_CallbackId, uint8_t) = nullptr;
  CUptiResult (*enable_driver_call)(CUpti_CallbackId, uint8_t) = nullptr;
  CUptiResult (*enable_all_sync_records)(uint8_t) = nullptr;
  CUptiResult (*enable_hardware_trace)(uint8_t) = nullptr;
};

}  // namespace gpuscope::sources
