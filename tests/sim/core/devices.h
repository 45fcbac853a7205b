// Devices, their contexts, and which one each thread is using.
#pragma once

#include <cupti_activity.h>

#include <cstdint>

#include "core/machine.h"

namespace sim {

inline constexpr char kDeviceName[] = "Simulated GPU";
inline constexpr uint64_t kDeviceMemoryBytes = uint64_t{80} << 30;

// Makes the visible devices, in the order of CUDA_VISIBLE_DEVICES.
void CreateDevices();
int DeviceCount();

// These two throw unless there is such a device.
Device& DeviceAt(Transaction& machine, int ordinal);
Device& DeviceOf(Transaction& machine, CUcontext context);

// Creates the device's context if it has none yet.
Device& WithContext(Transaction& machine, Device& device);

// The device whose context is current on this thread, or null.
Device* BoundDevice();
void BindDevice(Device* device);

// The same, except that a runtime call falls back on device 0 and a driver call fails.
Device& CurrentDevice(Transaction& machine);

CUuuid DeviceUuid(uint32_t physical_index);

// The same on every device; 0 for the features that the simulator lacks.
int DeviceAttribute(CUdevice_attribute attribute);

// Emits a record for each existing DEVICE, CONTEXT or STREAM. Ignores other kinds.
void EmitExisting(CUpti_ActivityKind kind);

}  // namespace sim
