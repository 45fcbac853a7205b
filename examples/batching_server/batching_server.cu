// A server that batches continuously. Each step prefills the prompts that have just arrived, and
// generates one token for every other request in the batch. It has two faults, which --fixed cures:
// - A rare long prompt is prefilled in one step, and the whole batch waits for it.
// - Its cache doubles every 5,000 steps. The entries move in the background, but freeing the old
//   cache waits for that.
#include <gpuscope/gpuscope.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <list>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "common/example.cuh"

struct Prefill;
struct Decode;
struct MoveEntries;

namespace {

using std::chrono_literals::operator""us;
using std::chrono_literals::operator""ms;

constexpr int kClients = 12;
constexpr size_t kBatchSize = 8;
constexpr int kSteps = 10'500;
constexpr int kStepsPerDoubling = 5'000;
constexpr size_t kFirstCacheBytes = 1 << 20;
constexpr int kLongPromptTokens = 16'384;
constexpr int kChunkTokens = 256;

struct Request {
  Request(int its_id, int prompt, int tokens)
      : id(its_id),
        prompt_left(prompt),
        tokens_left(tokens),
        life("request", "request", id, "prompt", prompt),
        queued("queued", "request", id) {}

  int id;
  int prompt_left;
  int tokens_left;
  gpuscope::Range life, queued;  // they begin on the client's thread, and end on the worker's
  std::promise<void> done;
};
using Batch = std::list<Request>;

class Queue {
 public:
  // Returns once the request has been served; false if the server has closed.
  bool Submit(int id, int prompt, int tokens) {
    std::unique_lock lock(mutex_);
    if (closed_) return false;
    const std::future<void> done = waiting_.emplace_back(id, prompt, tokens).done.get_future();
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
      waiting_.front().queued.End();
      batch.splice(batch.end(), waiting_, waiting_.begin());
    }
    gpuscope::Counter("queue_depth", waiting_.size());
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

void DecodeTokens(Batch& batch, cudaStream_t stream) {
  std::string ids;
  int count = 0;
  for (Request& request : batch) {
    if (request.prompt_left > 0) continue;
    ids += (count++ == 0 ? "" : ",") + std::to_string(request.id);
    --request.tokens_left;
  }
  if (count == 0) return;
  GPUSCOPE("decode", "request", ids);
  GpuWork<Decode>(100us + count * 20us, stream);
}

void PrefillPrompts(Batch& batch, int max_tokens, cudaStream_t stream) {
  for (Request& request : batch) {
    const int tokens = std::min(request.prompt_left, max_tokens);
    if (tokens == 0) continue;
    GPUSCOPE("prefill", "request", request.id, "tokens", tokens);
    GpuWork<Prefill>(tokens * 2us, stream);
    request.prompt_left -= tokens;
    max_tokens -= tokens;
  }
}

void Work(Queue& queue, bool fixed, cudaStream_t stream) {
  Cache cache(CacheBytesAt(fixed ? kSteps : 0));
  Batch batch;
  for (int step = 0; step < kSteps; ++step) {
    queue.Fill(batch);
    GPUSCOPE("step", "batch", batch.size());
    cache.Reserve(CacheBytesAt(step));
    DecodeTokens(batch, stream);
    PrefillPrompts(batch, fixed ? kChunkTokens : kBatchSize * kLongPromptTokens, stream);
    Check(cudaStreamSynchronize(stream));
    for (Request& request : batch) {
      if (request.tokens_left > 0) continue;
      request.life.End();
      request.done.set_value();
    }
    batch.remove_if([](const Request& request) { return request.tokens_left == 0; });
  }
  queue.Close();
}

// One request in a hundred has a long prompt.
void Client(Queue& queue, std::atomic<int>& next_id, unsigned seed) {
  std::minstd_rand random(seed);
  const auto between = [&](int least, int most) {
    return std::uniform_int_distribution<>(least, most)(random);
  };
  for (bool is_open = true; is_open; HostWork(between(1, 40) * 1ms)) {
    const int id = next_id++;
    is_open =
        queue.Submit(id, id % 100 == 50 ? kLongPromptTokens : between(8, 64), between(20, 70));
  }
}

void Serve(bool fixed, cudaStream_t stream) {
  Queue queue;
  std::atomic<int> next_id = 0;
  std::vector<std::thread> clients;
  clients.reserve(kClients);
  for (unsigned seed = 1; seed <= kClients; ++seed)
    clients.emplace_back([&, seed] { Client(queue, next_id, seed); });
  Work(queue, fixed, stream);
  for (std::thread& client : clients) client.join();
}

}  // namespace

int main(int argc, char** argv) {
  const bool fixed = IsFixed(argc, argv);
  RunTimed([&](cudaStream_t stream) { Serve(fixed, stream); });
}
