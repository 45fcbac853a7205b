#include "runtime/cupti/activity/gpu_inventory.h"

#include "absl/container/flat_hash_set.h"

namespace gpuscope::runtime {
namespace {

// Past these limits the oldest are forgotten. Operations name their own device and stream, so that
// costs only a label.
constexpr size_t kMaxContexts = 1024;
constexpr size_t kMaxStreams = 8192;

}  // namespace

void GpuInventory::AddContext(const pb::Context& context) {
  contexts_[context.id()] = context;
  devices_with_context_ |= OnlyDevice(context.device());
  if (contexts_.size() > kMaxContexts) contexts_.erase(contexts_.begin());
}

void GpuInventory::AddStream(const format::Stream& stream) {
  streams_[{stream.stream, stream.context}] = stream;
  if (streams_.size() > kMaxStreams) streams_.erase(streams_.begin());
}

void GpuInventory::Restate(pb::State& state, format::Records& records) {
  absl::flat_hash_set<std::pair<uint32_t, uint32_t>> stated;
  for (const format::Stream& stream : records.streams)
    stated.emplace(stream.stream, stream.context);
  for (uint32_t id = 1; id < records.shapes.size(); ++id) {
    const format::Shape& shape = records.shapes[id];
    const auto [key, added] = stated.emplace(shape.stream, shape.context);
    if (const auto found = added ? streams_.find(*key) : streams_.end(); found != streams_.end()) {
      records.streams.push_back(found->second);
    }
    // Some contexts get no record of their own.
    if (!contexts_.contains(shape.context)) {
      pb::Context context;
      context.set_id(shape.context);
      context.set_device(shape.device);
      context.set_default_stream(format::kNoId);
      AddContext(context);
    }
  }
  for (const auto& [index, device] : devices_) *state.add_devices() = device;
  for (const auto& [id, context] : contexts_) *state.add_contexts() = context;
}

}  // namespace gpuscope::runtime
