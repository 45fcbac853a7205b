// Sums up the latencies of all requests, and tells the story of one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tools/analysis/serving/request_log.h"
#include "tools/analysis/serving/step_explainer.h"

namespace gpuscope::analysis {

struct Latencies {
  uint64_t count = 0;
  int64_t p50_ns = 0, p99_ns = 0, max_ns = 0;
  std::string worst_request;  // that had `max_ns`
};

// Each figure is over the requests for which the trace holds it.
struct RequestSummary {
  uint64_t count = 0;
  Latencies queued, first_token, between_tokens, total;
};

// A long wait for one token.
struct TokenGap {
  uint64_t token = 0;    // the first in the trace is 0
  int64_t start_ns = 0;  // from the request's arrival
  int64_t ns = 0;
  std::optional<SlowCause> cause;          // of the slow step in it, if there is one
  uint64_t steps = 0;                      // that ran meanwhile
  std::vector<std::string> requests = {};  // with no cause: those that the longest of them was for
};

struct RequestStory {
  std::string id;
  uint32_t process = 0;
  uint64_t namesakes = 0;  // other requests with this id, which took less time
  std::vector<std::pair<std::string, std::string>> arguments;
  int64_t arrival_ns = 0;  // from the start of the trace
  int64_t traced_ns = 0;   // the part of its life that the trace holds
  std::optional<int64_t> queued_ns, first_token_ns, total_ns;
  uint64_t tokens = 0;
  std::optional<int64_t> usual_gap_ns;
  std::optional<SlowCause> first_token_cause;  // if a slow step came before the first token
  std::vector<TokenGap> gaps;                  // in order
};

class RequestsBuilder {
 public:
  void Follow(std::string id) { wanted_ = std::move(id); }
  void Add(StepExplainer& explainer);

  RequestSummary Summarize();
  // Empty unless some trace has the request that is followed.
  const std::optional<RequestStory>& story() const { return story_; }

 private:
  struct Samples {
    void Add(std::optional<int64_t> ns, const std::string& id);
    Latencies Summarize();

    std::vector<int64_t> all_ns;
    Latencies worst;
  };

  std::optional<std::string> wanted_;
  std::optional<RequestStory> story_;
  uint64_t count_ = 0;
  Samples queued_, first_token_, between_tokens_, total_;
};

}  // namespace gpuscope::analysis
