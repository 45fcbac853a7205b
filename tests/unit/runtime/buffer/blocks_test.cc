#include <gmock/gmock.h>

#include <atomic>
#include <map>
#include <set>
#include <thread>

#include "runtime/buffer/block_reader.h"
#include "runtime/buffer/name_registry.h"
#include "runtime/buffer/thread_writer.h"

namespace gpuscope::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::SizeIs;

using base::Loss;

// Notes each thread's name ids, and the names of events.
struct Collector final : events::RecordVisitor {
  void OnBlock(uint32_t thread, uint64_t) override { current = &begins[thread]; }
  void OnBegin(uint32_t name_id, uint64_t) override { current->push_back(name_id); }
  bool OnEnd(events::Tag, uint64_t, uint64_t) override { return ++ends > 0; }
  bool OnEvent(const events::EventView& event) override {
    names.emplace_back(event.name);
    return false;
  }
  void OnThreadExit(absl::string_view) override { ++exits; }

  void Drain(runtime::BlockReader& reader) {
    reader.MarkEnds();
    while (reader.ReadNext(*this)) {
    }
  }

  std::map<uint32_t, std::vector<uint32_t>> begins;
  std::vector<uint32_t>* current = nullptr;
  std::vector<std::string> names;
  int ends = 0;
  int exits = 0;
};

size_t FreeSlots(runtime::SlotPool& slots) {
  size_t count = 0;
  while (slots.Acquire() != nullptr) ++count;
  return count;
}

uint64_t WriteNamed(runtime::ThreadWriter& writer, runtime::BlockPool& pool,
                    const std::string& name) {
  events::Event event(events::EventKind::kMark);
  event.name = name;
  return writer.WriteEvent(pool, event);
}

TEST(Blocks, UnderOverloadEachRecordIsReadInOrderOrCountedAsDropped) {
  constexpr int kThreads = 4;
  constexpr uint32_t kEach = 200'000;
  runtime::BlockPool pool(8 * events::kBlockBytes);
  std::atomic<int> running{kThreads};
  std::vector<std::thread> threads(kThreads);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      runtime::ThreadWriter writer;
      for (uint32_t i = 1; i <= kEach; ++i) writer.WriteBegin(pool, i);
      writer.Retire();
      --running;
    });
  }
  runtime::BlockReader reader(pool);
  Collector collector;
  while (running > 0) collector.Drain(reader);
  for (std::thread& thread : threads) thread.join();
  collector.Drain(reader);

  uint64_t read = 0;
  for (const auto& [thread, ids] : collector.begins) {
    EXPECT_EQ(std::adjacent_find(ids.begin(), ids.end(), std::greater_equal<>()), ids.end());
    read += ids.size();
  }
  EXPECT_GT(read, 0U);
  EXPECT_EQ(read + pool.losses.Total(Loss::kHostBufferFull), kThreads * kEach);
  EXPECT_EQ(FreeSlots(pool.slots), 8U);
}

TEST(Blocks, WithThePoolEmptyOpenScopesStillGetTheirEnds) {
  runtime::BlockPool pool(events::kBlockBytes);
  runtime::ThreadWriter writer;
  while (writer.WriteBegin(pool, 1) != 0) {
  }
  for (int i = 0; i < 30; ++i) writer.WriteEnd(pool, events::kEnd, 1);
  runtime::BlockReader reader(pool);
  Collector collector;
  collector.Drain(reader);
  EXPECT_EQ(collector.ends, 24);
  EXPECT_EQ(pool.losses.Total(Loss::kScopeEndLost), 6U);
}

TEST(Blocks, ThePoolsReserveTakesEndsFromAnyThreadAndNothingElse) {
  runtime::BlockPool pool(64 * events::kBlockBytes);
  runtime::ThreadWriter flooding;
  while (flooding.WriteBegin(pool, 1) != 0) {
  }
  runtime::ThreadWriter ending;
  for (int i = 0; i < 500; ++i) {
    ending.WriteEnd(pool, events::kRangeEnd, 1);
    ASSERT_EQ(ending.WriteBegin(pool, 1), 0U);
  }
  runtime::BlockReader reader(pool);
  Collector collector;
  collector.Drain(reader);
  EXPECT_EQ(collector.ends, 500);
  EXPECT_EQ(pool.losses.Total(Loss::kScopeEndLost), 0U);
}

TEST(Blocks, EventsOfEveryLengthComeBackAndTheirBlocksAreFreed) {
  runtime::BlockPool pool(64 * events::kBlockBytes);
  runtime::BlockReader reader(pool);
  runtime::ThreadWriter writer;
  for (std::string name; name.size() < 9000; name += static_cast<char>(name.size() * 7)) {
    Collector collector;
    WriteNamed(writer, pool, name);
    collector.Drain(reader);
    ASSERT_THAT(collector.names, ElementsAre(name));
  }
  EXPECT_EQ(FreeSlots(pool.slots), 63U);
}

TEST(Blocks, TextOverTheLimitIsCutAndCountedAndTextOverThePoolIsDropped) {
  runtime::BlockPool pool(100 * events::kBlockBytes);
  runtime::BlockReader reader(pool);
  runtime::ThreadWriter writer;
  const std::string name(events::kMaxEventTextBytes / 2 + 1, 'x');
  EXPECT_NE(WriteNamed(writer, pool, name), 0U);
  EXPECT_EQ(pool.losses.Total(Loss::kTextTruncated), 1U);
  EXPECT_EQ(WriteNamed(writer, pool, name), 0U);
  EXPECT_EQ(pool.losses.Total(Loss::kHostBufferFull), 1U);
  Collector collector;
  collector.Drain(reader);
  EXPECT_THAT(collector.names, ElementsAre(SizeIs(events::kMaxEventTextBytes / 2)));
  EXPECT_EQ(FreeSlots(pool.slots), 99U);
}

TEST(NameRegistry, ThreadsThatRaceGetOneIdForEachName) {
  runtime::NameRegistry names(1 << 20);
  std::vector<uint32_t> ids[4];
  std::vector<std::thread> threads;
  for (std::vector<uint32_t>& mine : ids) {
    threads.emplace_back([&] {
      for (int i = 0; i < 2000; ++i) mine.push_back(names.Intern({std::to_string(i), "file", 7}));
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(ids, Each(ids[0]));
  EXPECT_THAT(std::set(ids[0].begin(), ids[0].end()), SizeIs(2000));
  EXPECT_EQ(names.table().Find(ids[0][42]).name, "42");
  EXPECT_EQ(names.table().Find(ids[0][42]).file, "file");
}

TEST(NameRegistry, WhenFullItRefusesNewNamesAndKeepsTheOld) {
  runtime::NameRegistry names(4096);
  const uint32_t first = names.Intern({"", "", 0});
  uint32_t line = 1;
  while (names.Intern({"", "", line}) != 0) ++line;
  EXPECT_GT(line, 100U);
  EXPECT_EQ(names.Intern({"", "", 0}), first);
  EXPECT_EQ(names.table().Find(UINT32_MAX).name, "");
}

}  // namespace
}  // namespace gpuscope::testing
