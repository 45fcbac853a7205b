// Serves one request on each GPU. To trace it:
//
//   GPUSCOPE=1 ./decode && gpuscope report .
#include <gpuscope/gpuscope.h>
#include <pthread.h>

#include <cstdio>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "model.cuh"

namespace {

constexpr int kNewTokens = 32;

// The request was opened on the main thread, and ends here.
void Serve(int device, gpuscope::Range request, std::vector<int>* reply) {
  pthread_setname_np(pthread_self(), ("worker " + std::to_string(device)).c_str());
  Check(cudaSetDevice(device));
  Model model;
  *reply = model.Generate({7, 42, 300, 11, device}, kNewTokens);
  request.End();
}

}  // namespace

int main() {
  int devices = 0;
  Check(cudaGetDeviceCount(&devices));
  std::vector<std::vector<int>> replies(devices);
  std::vector<std::thread> workers;
  workers.reserve(devices);
  for (int device = 0; device < devices; ++device) {
    workers.emplace_back(Serve, device, gpuscope::Range("request", "device", device),
                         &replies[device]);
  }
  for (int device = 0; device < devices; ++device) {
    workers[device].join();
    std::printf("GPU %d generated %zu tokens\n", device, replies[device].size());
  }
}
