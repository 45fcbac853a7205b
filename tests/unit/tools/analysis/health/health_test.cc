#include <gmock/gmock.h>

#include "support/findings.h"
#include "support/program_builder.h"
#include "tools/analysis/health/health.h"

namespace gpuscope::testing {
namespace {

using analysis::Finding;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Health : public ::testing::Test, protected ProgramBuilder {
 protected:
  static constexpr int64_t kEndNs = 1'000'000;

  Health() {
    state.set_finished(true);
    state.set_until_ns(kEndNs);
    state.mutable_clock()->set_trace_ns(kEndNs);
  }
  void EndByStopping() { state.mutable_clock()->set_trace_ns(2 * kEndNs); }

  format::Scope& Open(absl::string_view name, int64_t start_ns,
                      pb::ScopeKind kind = pb::SCOPE_NESTED) {
    format::Scope& scope = Scope(name, start_ns, kEndNs, thread);
    scope.state = pb::SCOPE_OPEN;
    scope.kind = static_cast<uint8_t>(kind);
    return scope;
  }

  // The kind, scope and count of each finding.
  std::vector<std::tuple<std::string, std::string, uint64_t>> Check() {
    const model::Trace trace = Finish();
    findings_ = analysis::CheckHealth(analysis::AnalysisContext(trace));
    std::vector<std::tuple<std::string, std::string, uint64_t>> found;
    found.reserve(findings_.size());
    for (const Finding& finding : findings_) {
      found.emplace_back(KindOf(finding), finding.scope, finding.count);
    }
    return found;
  }

  std::vector<Finding> findings_;
};

TEST_F(Health, RangesStillOpenAtExitAreUnclosed) {
  for (int i = 1; i <= 4; ++i) Open("group", i, pb::SCOPE_RANGE);
  EXPECT_THAT(Check(), ElementsAre(FieldsAre("unclosed_scope", "group", 4)));
}

TEST_F(Health, AnExitThatWasRoundedDownIsStillAnExit) {
  Open("group", 1, pb::SCOPE_RANGE);
  state.mutable_clock()->set_trace_ns(kEndNs + 1);
  EXPECT_THAT(Check(), ElementsAre(FieldsAre("unclosed_scope", "group", 1)));
}

TEST_F(Health, RequestsInFlightAtExitAreNotButAnOldOneIs) {
  for (int64_t i = 1; i <= 50; ++i) Scope("request", i * 100, i * 100 + 250).kind = pb::SCOPE_RANGE;
  for (const int64_t start_ns : {150, 5100, 5200}) Open("request", start_ns, pb::SCOPE_RANGE);
  EXPECT_THAT(Check(), ElementsAre(FieldsAre("unclosed_scope", "request", 1)));
}

TEST_F(Health, WhatIsOpenWhenACaptureIsStoppedIsNot) {
  for (int i = 1; i <= 4; ++i) Open("request", i, pb::SCOPE_RANGE);
  Open("serve", 10);
  EndByStopping();
  EXPECT_THAT(Check(), IsEmpty());
}

TEST_F(Health, WhatIsOpenInAFileThatWasCutShortIsNot) {
  Open("request", 1, pb::SCOPE_RANGE);
  Open("serve", 10);
  state.set_finished(false);
  EXPECT_THAT(Check(), IsEmpty());
}

TEST_F(Health, PushesThatPileUpAreOneFindingEvenInAStoppedCapture) {
  for (int i = 1; i <= 5; ++i) Open("step", i);
  EndByStopping();
  EXPECT_THAT(Check(), ElementsAre(FieldsAre("unclosed_scope", "step", 5)));
}

TEST_F(Health, RecursionIsNotAPile) {
  for (int i = 1; i <= 5; ++i) Open("visit", i);
  Scope("visit", 10, 20);
  Scope("visit", 12, 18);
  EndByStopping();
  EXPECT_THAT(Check(), IsEmpty());
}

TEST_F(Health, AnImportedTraceHasNone) {
  for (int i = 1; i <= 5; ++i) Open("step", i);
  state.set_imported_from("Nsight Systems");
  EXPECT_THAT(Check(), IsEmpty());
}

TEST_F(Health, APushLeftByTheMainThreadIsUnclosedAndAWaitingWorkersIsNot) {
  Open("setup", 1);
  thread = 2;
  Open("wait", 1);
  EXPECT_THAT(Check(), ElementsAre(FieldsAre("unclosed_scope", "setup", 1)));
}

TEST_F(Health, ExitInsideAScopeIsNotAFault) {
  Open("main", 1).site =
      records.sites.Intern({records.strings.Intern("main"), 0, records.strings.Intern("a.cc"), 3});
  Open("pushed", 2);
  Open("request", 3, pb::SCOPE_RANGE);
  EXPECT_THAT(Check(), IsEmpty());
}

TEST_F(Health, UnfinishedWorkNamesTheOldestKernelItsScopeAndItsLaunch) {
  format::Shape shape;
  for (const char* name : {"all_reduce", "waits_behind"}) {
    shape.name = records.strings.Intern(name);
    In(name, [&] {
      const format::Operation operation{
          {}, Call("cuLaunchKernel"), 0, records.shapes.Intern(shape)};
      records.unfinished.insert(records.unfinished.begin(), operation);
    });
  }
  ASSERT_THAT(Check(), ElementsAre(FieldsAre("unfinished_work", "all_reduce", 2)));
  EXPECT_THAT(MessageOf(findings_[0]), HasSubstr("all_reduce, launched by cuLaunchKernel,"));
}

class UnusedDevice : public Health {
 protected:
  UnusedDevice() {
    for (uint32_t index = 0; index < 4; ++index) state.add_devices()->set_index(index);
    AddContext(0);
    RunKernel(1000);
  }
};

TEST_F(UnusedDevice, NeedsAContext) { EXPECT_THAT(Check(), IsEmpty()); }

TEST_F(UnusedDevice, IsNamed) {
  AddContext(2);
  ASSERT_THAT(Check(), ElementsAre(FieldsAre("unused_device", "", 1)));
  EXPECT_THAT(MessageOf(findings_[0]), HasSubstr("GPU 2 "));
}

TEST_F(UnusedDevice, IsNotOneThatAPeerCopiesTo) {
  AddContext(2);
  format::Shape copy;
  copy.kind = pb::OPERATION_MEMCPY;
  copy.direction = pb::COPY_PTOP;
  copy.destination_device = 2;
  records.operations.back().shape = records.shapes.Intern(copy);
  EXPECT_THAT(Check(), IsEmpty());
}

TEST_F(UnusedDevice, IsUnknownWhenRecordsWereLost) {
  AddContext(2);
  Lose("cupti_dropped");
  EXPECT_THAT(Check(), IsEmpty());
}

}  // namespace
}  // namespace gpuscope::testing
