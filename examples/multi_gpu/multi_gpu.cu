// Deals streams round-robin over all GPUs. In every step each stream works on its tile, then passes
// the tile's edge to the next GPU. The last GPU is slow, unless --fixed is given.
#include <gpuscope/gpuscope.h>

#include <vector>

#include "common/example.cuh"

struct Stencil;

namespace {

using std::chrono::milliseconds;

constexpr int kStreamsPerDevice = 2;
constexpr int kSteps = 24;
constexpr size_t kEdgeBytes = 1024;

struct Tile {
  int device = 0;
  milliseconds work{20};
  cudaStream_t stream = nullptr;
  void* edge = nullptr;
  void* neighbours_edge = nullptr;
};

// Without peer access, copies go through the host.
void ReachNextDevice(int device, int devices) {
  const int next = (device + 1) % devices;
  int possible = 0;
  if (next != device) Check(cudaDeviceCanAccessPeer(&possible, device, next));
  Check(cudaSetDevice(device));
  if (possible != 0) Check(cudaDeviceEnablePeerAccess(next, 0));
}

std::vector<Tile> DealTiles(int devices, bool fixed) {
  GPUSCOPE("set up");
  for (int device = 0; device < devices; ++device) ReachNextDevice(device, devices);
  std::vector<Tile> tiles(static_cast<size_t>(devices) * kStreamsPerDevice);
  int dealt = 0;
  for (Tile& tile : tiles) {
    tile.device = dealt++ % devices;
    if (!fixed && tile.device == devices - 1) tile.work = milliseconds(32);
    Check(cudaSetDevice(tile.device));
    Check(cudaStreamCreateWithFlags(&tile.stream, cudaStreamNonBlocking));
    Check(cudaMalloc(&tile.edge, kEdgeBytes));
    Check(cudaMalloc(&tile.neighbours_edge, kEdgeBytes));
  }
  return tiles;
}

void Step(const std::vector<Tile>& tiles) {
  GPUSCOPE("step");
  for (size_t i = 0; i < tiles.size(); ++i) {
    const Tile& tile = tiles[i];
    const Tile& next = tiles[(i + 1) % tiles.size()];
    GPUSCOPE("tile", "device", tile.device);
    Check(cudaSetDevice(tile.device));
    GpuWork<Stencil>(tile.work, tile.stream);
    Check(cudaMemcpyPeerAsync(next.neighbours_edge, next.device, tile.edge, tile.device, kEdgeBytes,
                              tile.stream));
  }
  GPUSCOPE("join");
  for (const Tile& tile : tiles) Check(cudaStreamSynchronize(tile.stream));
}

}  // namespace

int main(int argc, char** argv) {
  const bool fixed = IsFixed(argc, argv);
  int devices = 0;
  Check(cudaGetDeviceCount(&devices));
  const std::vector<Tile> tiles = DealTiles(devices, fixed);
  for (int step = 0; step < kSteps; ++step) Step(tiles);
  for (const Tile& tile : tiles) {
    Check(cudaFree(tile.edge));
    Check(cudaFree(tile.neighbours_edge));
    Check(cudaStreamDestroy(tile.stream));
  }
  std::printf("%d steps of %zu tiles on %d GPUs\n", kSteps, tiles.size(), devices);
}
