// Raw CUPTI buffers, as the GPU bundle saves them, played back to the library with no driver.
#include <cupti.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "hardware/recording/file.h"
#include "support/sandbox.h"
#include "support/views.h"

namespace gpuscope::testing {
namespace {

using nlohmann::json;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::Pair;

using RowTexts = std::multiset<std::string>;

Outcome ReplayRecording(Sandbox& sandbox, const std::string& path) {
  return sandbox.Gpuscope({"record", "--", Built("tests/cupti_replay"), path},
                          {{"GPUSCOPE_FORMAT", "pb"}});
}

template <class Record>
Record RecordIn(const json& block) {
  const std::vector<uint8_t> bytes = recording::RawBytes(block);
  Record record{};
  std::memcpy(&record, bytes.data(), std::min(bytes.size(), sizeof record));
  return record;
}

std::string OperationText(uint64_t start_ns, uint64_t end_ns, uint32_t stream,
                          absl::string_view name) {
  return absl::StrCat(start_ns, " to ", end_ns, " on stream ", stream, " ", name);
}

// Read from the bytes with none of the library's code, so that a recording needs no answer file.
RowTexts FinishedOperationsIn(const std::string& path) {
  RowTexts found;
  const auto add = [&](const auto& record, absl::string_view name = "") {
    if (record.start != 0 && record.end >= record.start)
      found.insert(OperationText(record.start, record.end, record.streamId, name));
  };
  for (const json& event : recording::ReadEvents(path)) {
    for (const json& block : event.value("records", json::array())) {
      const int kind = block.at("kind");
      if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        const json& name = block.at("pointers").at(0).at("to").at("text");
        add(RecordIn<CUpti_ActivityKernel9>(block), name.get<std::string>());
      }
      if (kind == CUPTI_ACTIVITY_KIND_MEMCPY) add(RecordIn<CUpti_ActivityMemcpy5>(block));
      if (kind == CUPTI_ACTIVITY_KIND_MEMCPY2) add(RecordIn<CUpti_ActivityMemcpyPtoP4>(block));
      if (kind == CUPTI_ACTIVITY_KIND_MEMSET) add(RecordIn<CUpti_ActivityMemset4>(block));
      if (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE) add(RecordIn<CUpti_ActivityGraphTrace>(block));
    }
  }
  return found;
}

RowTexts OperationTexts(const model::Trace& trace) {
  RowTexts found;
  for (const format::Operation& operation : trace.records.operations) {
    const format::Shape& shape = trace.ShapeOf(operation);
    found.insert(OperationText(operation.start_ns, operation.end_ns(), shape.stream,
                               trace.records.strings[shape.name]));
  }
  return found;
}

// All else that comes from CUPTI. What a callback gives is timed as it comes, so memory is untimed.
RowTexts OtherRowTexts(const model::Trace& trace) {
  const format::Records& records = trace.records;
  RowTexts found;
  for (const format::Call& call : records.calls) {
    found.insert(absl::StrCat(records.strings[call.name], " ", call.correlation, " at ",
                              call.start_ns, " for ", call.duration_ns, " on ", call.thread));
  }
  for (const model::Wait& wait : trace.waits)
    found.insert(absl::StrCat("wait ", wait.sync.correlation, " on device ", wait.device));
  for (const format::MemoryEvent& event : records.memory) {
    found.insert(absl::StrCat("memory ", int{event.action}, " of kind ", int{event.kind}, ": ",
                              event.bytes, " at ", event.address, " or ", event.handle));
  }
  for (const pb::Device& device : trace.state.devices()) found.insert(device.name());
  return found;
}

class RecordingFixture : public ::testing::TestWithParam<std::filesystem::path> {};

TEST_P(RecordingFixture, GivesEachOperationWithItsLaunchAndLosesNothing) {
  Sandbox sandbox;
  const Outcome outcome = ReplayRecording(sandbox, GetParam());
  ASSERT_EQ(outcome.exit_status, 0) << outcome.err;
  const model::Trace trace = sandbox.LoadOnlyTrace();
  EXPECT_THAT(trace.losses, IsEmpty());
  EXPECT_EQ(OperationTexts(trace), FinishedOperationsIn(GetParam()));
  EXPECT_FALSE(trace.records.operations.empty() && trace.records.calls.empty());
  EXPECT_THAT(trace.operation_call, Not(Contains(model::kNoRow)));
}

std::vector<std::filesystem::path> KeptRecordings() {
  const std::filesystem::directory_iterator folder(Built("checkout/data/recordings"));
  return {begin(folder), end(folder)};
}

// Its test is named after the file, with _ for each character that a name cannot have.
std::string NameOfRecording(const ::testing::TestParamInfo<std::filesystem::path>& recording) {
  std::string name = recording.param.filename();
  std::replace_if(
      name.begin(), name.end(), [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(Kept, RecordingFixture, ::testing::ValuesIn(KeptRecordings()),
                         NameOfRecording);

class Recording : public ::testing::Test {
 protected:
  void Record(const Command& command, Environment settings = {}) {
    settings.insert({{"GPUSCOPE_CUPTI", Built("tests/cupti_tap.so")},
                     {"CUPTI_RECORDING", path_},
                     {"GPUSCOPE_FORMAT", "pb"}});
    recorded_.Trace(command, OnSimulator(settings));
  }

  model::Trace ExpectRoundTrip() {
    const model::Trace original = recorded_.LoadOnlyTrace();
    const Outcome outcome = ReplayRecording(replayed_, path_);
    EXPECT_EQ(outcome.exit_status, 0) << outcome.err;
    model::Trace replayed = replayed_.LoadOnlyTrace();
    EXPECT_EQ(OperationTexts(replayed), OperationTexts(original));
    EXPECT_EQ(OperationTexts(replayed), FinishedOperationsIn(path_));
    EXPECT_EQ(OtherRowTexts(replayed), OtherRowTexts(original));
    EXPECT_EQ(replayed.losses, original.losses);
    return replayed;
  }

  Sandbox recorded_;
  Sandbox replayed_;
  const std::string path_ = recorded_.folder() / "cupti.jsonl";
};

TEST_F(Recording, OfKnownWorkReplaysAsItWasInAnyOrderAndTiesNodesToTheirCapture) {
  Record({Built("lib/gpuscope/probe"), "known-work"},
         {{"GPUSCOPE_SIM_DEVICES", "2"}, {"GPUSCOPE_SIM_RECORD_ORDER", "shuffled"}});
  const model::Trace trace = ExpectRoundTrip();
  ExpectSameWorkAsLog(trace, recorded_.SimulatorLog());
  EXPECT_THAT(OperationCounts(trace), Contains(Pair("captured: spin", 24)));
}

TEST_F(Recording, CarriesItsSettingsAndItsLosses) {
  Record(CudaScenario("replayed_graph"),
         {{"GPUSCOPE_GRAPHS", "whole"}, {"GPUSCOPE_SIM_DROPPED", "7"}});
  const model::Trace trace = ExpectRoundTrip();
  EXPECT_THAT(trace.state.cupti().left_out(), Contains("graph_nodes"));
  EXPECT_THAT(trace.losses, Contains(Pair("cupti_dropped", 7)));
}

TEST_F(Recording, CarriesWhatOnlyCallbacksTellOfVirtualMemory) {
  Record(CudaScenario("allocations"));
  ExpectRoundTrip();
  EXPECT_EQ(RowWhere(replayed_.Report()["memory"], "kind", "vmm")["allocations"], 2);
}

TEST_F(Recording, OfAKilledProcessPlaysAsFarAsItGoes) {
  Record({Built("lib/gpuscope/probe"), "known-work"});
  const std::string text = ReadFile(path_);
  WriteFile(path_, text.substr(0, text.size() - 10));
  ExpectRoundTrip();
}

TEST_F(Recording, ThatIsBadIsRefusedWithTheCause) {
  const std::string header =
      R"({"event": "header", "format": 1, "elapsed_ns": 0, "time_ns": 1000000000, "settings": {},)"
      R"( "cupti_version": 130001, "runtime_calls": {}, "driver_calls": {}})"
      "\n";
  const std::string stray =
      R"({"event": "completion", "elapsed_ns": 1, "time_ns": 1000000001, "buffer": 1})"
      "\n";
  EXPECT_THAT(ReplayRecording(replayed_, path_).err, HasSubstr("cannot be opened"));
  for (const auto& [text, cause] : Environment{{"", "not a recording"},
                                               {"{\"format\": 2}\n", "not a recording"},
                                               {header + "{\n", "line 2 is not a JSON object"},
                                               {header + stray, "never requested"}}) {
    WriteFile(path_, text);
    const Outcome outcome = ReplayRecording(replayed_, path_);
    EXPECT_EQ(outcome.exit_status, 2) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace gpuscope::testing
