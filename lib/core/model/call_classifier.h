// Classifies the calls of a trace, looking up each name only once.
#pragma once

#include <optional>
#include <vector>

#include "core/cuda_api/calls.h"
#include "core/format/records.h"

namespace gpuscope::model {

class CallClassifier {
 public:
  // `records` must outlive the classifier.
  explicit CallClassifier(const format::Records& records)
      : records_(records), by_name_(records.strings.size()) {}

  cuda_api::CallInfo Classify(const format::Call& call) {
    std::optional<cuda_api::CallInfo>& info = by_name_[call.name];
    if (!info) info = cuda_api::ClassifyCall(records_.strings[call.name]);
    return *info;
  }

 private:
  const format::Records& records_;
  std::vector<std::optional<cuda_api::CallInfo>> by_name_;
};

}  // namespace gpuscope::model
