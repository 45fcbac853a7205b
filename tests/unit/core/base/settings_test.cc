// Tests how settings are read from the environment.
#include <gmock/gmock.h>

#include <map>

#include "core/base/settings.h"

namespace gpuscope::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

base::Settings Read(std::map<std::string, std::string> variables) {
  variables.emplace("GPUSCOPE", "1");
  return base::ReadSettings([&](const char* name) {
    const auto found = variables.find(name);
    return found == variables.end() ? nullptr : found->second.c_str();
  });
}

TEST(Settings, TheSwitchTakesWhatPeopleType) {
  for (const char* on : {"1", "true", "TRUE", " on", "Yes\r\n", "\"1\"", "' 1 '"}) {
    EXPECT_EQ(Read({{"GPUSCOPE", on}}).mode, base::Mode::kWholeRun) << on;
  }
  for (const char* off : {"", " ", "0", "False", "OFF", "no"}) {
    const base::Settings settings =
        Read({{"GPUSCOPE", off}, {"GPUSCOPE_MEMORY", "ignored when off"}});
    EXPECT_EQ(settings.mode, base::Mode::kOff) << off;
    EXPECT_THAT(settings.problems, IsEmpty());
  }
  EXPECT_EQ(Read({{"GPUSCOPE", "Manual "}}).mode, base::Mode::kManual);
}

TEST(Settings, SizesTimesAndFormatsTakeWhatPeopleType) {
  for (const char* size :
       {"512MiB", "512 mb", "512M", "512Mi", "0.5GiB", "524288k", "536870912", "536870912B"}) {
    EXPECT_EQ(Read({{"GPUSCOPE_MEMORY", size}}).memory_bytes, 512U << 20) << size;
  }
  for (const char* time : {"90s", "90 S", "1m30s", "1.5m", "90000ms"}) {
    EXPECT_EQ(Read({{"GPUSCOPE_DELAY", time}}).delay_ns, 90'000'000'000) << time;
  }
  const base::Settings both = Read({{"GPUSCOPE_FORMAT", "JSON, pb,"}});
  EXPECT_TRUE(both.write_json);
  EXPECT_THAT(both.problems, IsEmpty());
  EXPECT_FALSE(Read({{"GPUSCOPE_FORMAT", " pb"}}).write_json);
}

TEST(Settings, ABadValueKeepsTheDefaultAndIsNamedWithWhatIsAccepted) {
  const std::multimap<std::string, std::string> bad = {
      {"GPUSCOPE_MEMORY", "64"},   {"GPUSCOPE_MEMORY", "-1G"},    {"GPUSCOPE_MEMORY", "nan"},
      {"GPUSCOPE_MEMORY", "1e30"}, {"GPUSCOPE_MEMORY", "1,5G"},   {"GPUSCOPE_MEMORY", "b"},
      {"GPUSCOPE_DELAY", "30"},    {"GPUSCOPE_DELAY", "-1s"},     {"GPUSCOPE_DELAY", "inf"},
      {"GPUSCOPE_FORMAT", "json"}, {"GPUSCOPE_FORMAT", "pb,xml"}, {"GPUSCOPE_API_CALLS", "some"}};
  for (const auto& [variable, value] : bad) {
    const base::Settings settings = Read({{variable, value}});
    EXPECT_THAT(settings.problems, ElementsAre(AllOf(StartsWith(variable), HasSubstr(value),
                                                     HasSubstr("accepted: "))));
    EXPECT_EQ(settings.memory_bytes, 64U << 20);
    EXPECT_EQ(settings.delay_ns, 0);
    EXPECT_TRUE(settings.write_json);
  }
}

TEST(Settings, WhatToSkipIsAListAsPeopleTypeIt) {
  for (const char* list :
       {"copies,nvtx", " NVTX, Copies,\r\n", "\"copies\",\"nvtx\"", "copies nvtx"}) {
    const base::Settings settings = Read({{"GPUSCOPE_SKIP", list}});
    EXPECT_THAT(settings.left_out.Names(), ElementsAre("copies", "nvtx")) << list;
    EXPECT_THAT(settings.problems, IsEmpty());
  }
  const base::Settings partly = Read({{"GPUSCOPE_SKIP", "kernels,stacks,graph_nodes"}});
  EXPECT_THAT(partly.left_out.Names(), ElementsAre("stacks"));
  EXPECT_THAT(partly.problems, ElementsAre(AllOf(HasSubstr("\"kernels,graph_nodes\""),
                                                 HasSubstr("copies, memsets"))));
  const base::Settings bad = Read({{"GPUSCOPE_GRAPHS", "both"}, {"GPUSCOPE_HARDWARE_TRACE", "2"}});
  EXPECT_FALSE(bad.whole_graphs || bad.hardware_trace);
  EXPECT_THAT(bad.problems, ElementsAre(HasSubstr("nodes, whole"), HasSubstr("leaving it off")));
}

TEST(Settings, LeanSetsTheDefaultsOfTheFinerSettings) {
  for (const char* word : {"lean", " LEAN\r\n", "\"Lean\""}) {
    const base::Settings lean = Read({{"GPUSCOPE_DETAIL", word}});
    EXPECT_THAT(lean.left_out.Names(),
                ElementsAre("syncs", "memory", "stacks", "nvml", "overhead", "other_calls"));
    EXPECT_TRUE(lean.whole_graphs);
    EXPECT_THAT(lean.problems, IsEmpty());
  }
  const base::Settings overridden = Read({{"GPUSCOPE_DETAIL", "lean"},
                                          {"GPUSCOPE_SKIP", "none"},
                                          {"GPUSCOPE_API_CALLS", "default"},
                                          {"GPUSCOPE_GRAPHS", "nodes"}});
  EXPECT_THAT(overridden.left_out.Names(), IsEmpty());
  EXPECT_FALSE(overridden.whole_graphs);
  EXPECT_THAT(Read({{"GPUSCOPE_DETAIL", "lean"}, {"GPUSCOPE_SKIP", "nvml"}}).left_out.Names(),
              ElementsAre("nvml", "other_calls"));
}

TEST(Settings, ABadDetailIsNotLeanAndABadFinerSettingStaysLean) {
  const base::Settings misspelt = Read({{"GPUSCOPE_DETAIL", "leen"}});
  EXPECT_THAT(misspelt.left_out.Names(), IsEmpty());
  EXPECT_THAT(misspelt.problems, ElementsAre(HasSubstr("accepted: default, lean")));
  const base::Settings lean = Read(
      {{"GPUSCOPE_DETAIL", "lean"}, {"GPUSCOPE_SKIP", "stack"}, {"GPUSCOPE_API_CALLS", "few"}});
  EXPECT_EQ(lean.left_out.Names(), Read({{"GPUSCOPE_DETAIL", "lean"}}).left_out.Names());
  EXPECT_THAT(lean.problems, ElementsAre(HasSubstr("using launches"), HasSubstr("ignoring it")));
}

TEST(Settings, AFolderKeepsItsCaseAndInnerSpaces) {
  EXPECT_EQ(Read({{"GPUSCOPE_OUTPUT", " \"My Traces\"\r"}}).output_folder, "My Traces");
  EXPECT_EQ(Read({{"GPUSCOPE_OUTPUT", "~/t"}, {"HOME", "/home/u"}}).output_folder, "/home/u/t");
}

TEST(Settings, TheInnermostLauncherGivesTheRank) {
  EXPECT_EQ(Read({}).rank, std::nullopt);
  EXPECT_EQ(Read({{"SLURM_PROCID", "1"}, {"RANK", "9"}}).rank, 9U);
  EXPECT_EQ(Read({{"SLURM_PROCID", "1"}, {"RANK", "captain"}}).rank, 1U);
}

TEST(Settings, SizeAndHostComeFromTheLauncherThatGaveTheRank) {
  const auto slurm = Read({{"SLURM_PROCID", "1"},
                           {"SLURM_NTASKS", "16"},
                           {"SLURM_STEP_NUM_TASKS", "2"},
                           {"SLURMD_NODENAME", " node7\r"}});
  EXPECT_EQ(slurm.world_size, 2U);
  EXPECT_EQ(slurm.host, "node7");
  const auto torchrun = Read({{"SLURM_PROCID", "1"},
                              {"SLURM_NTASKS", "2"},
                              {"SLURMD_NODENAME", "node7"},
                              {"RANK", "9"},
                              {"WORLD_SIZE", "16"}});
  EXPECT_EQ(torchrun.world_size, 16U);
  EXPECT_EQ(torchrun.host, "");
  EXPECT_EQ(Read({{"RANK", "1"}, {"SLURM_NTASKS", "2"}}).world_size, 0U);
  EXPECT_EQ(Read({{"PMI_RANK", "4"}, {"PMI_SIZE", "4"}}).world_size, 0U);
}

}  // namespace
}  // namespace gpuscope::testing
