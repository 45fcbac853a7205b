// A server that batches its clients' requests, and generates one token for each in every step.
// Its cache doubles every 5,000 steps. The entries move in the background, but freeing the old
// cache waits for that. --fixed takes the full size at the start.
#include <gpuscope/gpuscope.h>

#include <atomic>
#include <condition_variable>
#include <future>
#include <list>
#include <mutex>
#include <vector>

#include "common/example.cuh"

struct Decode;
struct MoveEntries;

namespace {

using std::chrono_literals::operator""us;
using std::chrono_literals::operator""ms;

constexpr int kClients = 6;
constexpr size_t kBatchSize = 4;
constexpr int kSteps = 10'500;
constexpr int kStepsPerDoubling = 5'000;
constexpr size_t kFirstCacheBytes = 1 << 20;

struct Request {
  gpuscope::Range range;  // begins on the client's thread, and ends on the worker's
  int tokens_left = 0;
  std::promise<void> done;
};
using Batch = std::list<Request>;

class Queue {
 public:
  // Returns once the request has been served; false if the server has closed.
  bool Submit(int id, int tokens) {
    std::unique_lock lock(mutex_);
    if (closed_) return false;
    waiting_.push_back({gpuscope::Range("request", "request", id), tokens, {}});
    const std::future<void> done = waiting_.back().done.get_future();
    lock.unlock();
    arrived_.notify_one();
    done.wait();
    return true;
  }

  // Waits only if the batch would be empty.
  void Fill(Batch& batch) {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [&] { return !batch.empty() || !waiting_.empty(); });
    while (batch.size() < kBatchSize && !waiting_.empty()) {
      batch.splice(batch.end(), waiting_, waiting_.begin());
    }
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    waiting_.clear();
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  Batch waiting_;
  bool closed_ = false;
};

class Cache {
 public:
  explicit Cache(size_t bytes) : bytes_(bytes) {
    Check(cudaStreamCreateWithFlags(&background_, cudaStreamNonBlocking));
    Check(cudaMalloc(&entries_, bytes_));
  }
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  ~Cache() {
    Check(cudaFree(entries_));
    Check(cudaStreamDestroy(background_));
  }

  void Reserve(size_t bytes) {
    if (bytes <= bytes_) return;
    GPUSCOPE("grow_cache", "bytes", bytes);
    void* larger = nullptr;
    Check(cudaMalloc(&larger, bytes));
    GpuWork<MoveEntries>(1500ms, background_);
    Check(cudaFree(entries_));  // the fault
    entries_ = larger;
    bytes_ = bytes;
  }

 private:
  size_t bytes_;
  void* entries_ = nullptr;
  cudaStream_t background_ = nullptr;
};

size_t CacheBytesAt(int step) { return kFirstCacheBytes << (step / kStepsPerDoubling); }

void Work(Queue& queue, bool fixed, cudaStream_t stream) {
  Cache cache(CacheBytesAt(fixed ? kSteps : 0));
  Batch batch;
  for (int step = 0; step < kSteps; ++step) {
    queue.Fill(batch);
    GPUSCOPE("step", "batch", batch.size());
    cache.Reserve(CacheBytesAt(step));
    GpuWork<Decode>(100us, stream);
    Check(cudaStreamSynchronize(stream));
    for (Request& request : batch) {
      if (--request.tokens_left > 0) continue;
      request.range.End();
      request.done.set_value();
    }
    batch.remove_if([](const Request& request) { return request.tokens_left == 0; });
  }
  queue.Close();
}

void Serve(bool fixed, cudaStream_t stream) {
  Queue queue;
  std::atomic<int> next_id = 0;
  std::vector<std::thread> clients;
  clients.reserve(kClients);
  for (int client = 0; client < kClients; ++client) {
    clients.emplace_back([&, tokens = 20 + 10 * client] {
      while (queue.Submit(next_id++, tokens)) HostWork(1ms);
    });
  }
  Work(queue, fixed, stream);
  for (std::thread& client : clients) client.join();
}

}  // namespace

int main(int argc, char** argv) {
  const bool fixed = IsFixed(argc, argv);
  RunTimed([&](cudaStream_t stream) { Serve(fixed, stream); });
}
