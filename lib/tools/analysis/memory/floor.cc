#include "tools/analysis/memory/floor.h"

#include <algorithm>
#include <array>

#include "absl/numeric/bits.h"

namespace gpuscope::analysis {
namespace {

// An age is abnormal if, for each allocation that was freed after it, this many never were.
constexpr uint64_t kSurvivorsPerFree = 16;
constexpr int64_t kNeverFreedNs = INT64_MAX;

class FloorFinder {
 public:
  FloorFinder(const model::Trace& trace, const Periods& periods)
      : trace_(trace), periods_(periods), freed_ns_(trace.records.memory.size(), kNeverFreedNs) {
    const int64_t period_ns =
        (periods.to_ns() - periods.from_ns()) / static_cast<int64_t>(periods.edges_ns.size() - 1);
    for (const model::MemoryChange& change : trace.memory.changes) {
      if (!change.frees || change.allocation == model::kEarlierEvent) continue;
      // Teardown frees a leak too. But the last period's buffers may be freed just after it, so a
      // later free still counts if the buffer lived for less than an average period.
      if (change.time_ns <= periods.to_ns() || change.time_ns - BornNs(change) < period_ns) {
        freed_ns_[change.allocation] = change.time_ns;
      }
    }
  }

  // `rows` are the category's rows of trace.memory.changes.
  Floor Find(const MemoryCategory& category, const std::vector<uint32_t>& rows) const {
    const int64_t load_ns = LongestLifetimeOfLoad(rows);
    Floor floor;
    Levels lasting;
    if (category.live.size() > rows.size()) lasting.push_back(category.live.front());
    int64_t known_until_ns = periods_.to_ns();
    for (const uint32_t row : rows) {
      const model::MemoryChange& change = trace_.memory.changes[row];
      if (change.time_ns > periods_.to_ns()) break;
      if (WasFreed(change) && AgeNs(change) <= load_ns) continue;
      lasting.push_back({change.time_ns, Last(lasting) + change.bytes});
      if (!IsSurvivor(change)) continue;
      floor.survivors.push_back(change.allocation);
      if (AgeNs(change) >= load_ns) {
        floor.old_survivors = floor.survivors.size();
      } else {
        known_until_ns = std::min(known_until_ns, change.time_ns);
      }
    }
    if (floor.old_survivors == 0) return {};
    for (size_t i = 0; i + 1 < periods_.edges_ns.size(); ++i) {
      const int64_t start_ns = periods_.edges_ns[i];
      if (start_ns > known_until_ns) break;
      floor.levels.push_back({start_ns, LevelAt(lasting, start_ns - 1)});
    }
    if (2 * floor.levels.size() < periods_.edges_ns.size()) floor.levels.clear();
    return floor;
  }

 private:
  int64_t BornNs(const model::MemoryChange& change) const {
    return trace_.records.memory[change.allocation].time_ns;
  }
  bool WasFreed(const model::MemoryChange& change) const {
    return change.allocation != model::kEarlierEvent &&
           freed_ns_[change.allocation] != kNeverFreedNs;
  }
  bool IsSurvivor(const model::MemoryChange& change) const {
    return !change.frees && change.allocation != model::kEarlierEvent && !WasFreed(change) &&
           change.time_ns >= periods_.from_ns() && change.time_ns <= periods_.to_ns() &&
           !IsRestatedAtSnapshotStart(trace_, change.time_ns);
  }
  // At its free, or else at the end of the periods.
  int64_t AgeNs(const model::MemoryChange& change) const {
    const int64_t until_ns = WasFreed(change) ? freed_ns_[change.allocation] : periods_.to_ns();
    return std::max<int64_t>(until_ns - BornNs(change), 0);
  }

  // The longest lifetime of all, unless a few are far longer than the rest: one workspace that is
  // replaced halfway must not hide a thousand allocations that are never freed.
  int64_t LongestLifetimeOfLoad(const std::vector<uint32_t>& rows) const {
    struct Octave {
      uint64_t freed = 0;
      uint64_t survivors = 0;
      int64_t longest_lifetime_ns = 0;
    };
    std::array<Octave, 64> octaves{};  // of age
    Octave older;
    const int64_t warm_ns = periods_.edges_ns[periods_.edges_ns.size() / 4];
    for (const uint32_t row : rows) {
      const model::MemoryChange& change = trace_.memory.changes[row];
      const bool freed = change.frees && WasFreed(change);
      if (!freed && !(IsSurvivor(change) && change.time_ns >= warm_ns)) continue;
      Octave& octave = octaves[absl::bit_width(static_cast<uint64_t>(AgeNs(change)))];
      ++(freed ? octave.freed : octave.survivors);
      ++(freed ? older.freed : older.survivors);
      if (freed) octave.longest_lifetime_ns = std::max(octave.longest_lifetime_ns, AgeNs(change));
    }
    int64_t lifetime_ns = 0;
    for (const Octave& octave : octaves) {
      // The first abnormal octave is still taken, since it holds the tail of the load.
      lifetime_ns = std::max(lifetime_ns, octave.longest_lifetime_ns);
      if (older.freed * kSurvivorsPerFree <= older.survivors) break;
      older.freed -= octave.freed;
      older.survivors -= octave.survivors;
    }
    return lifetime_ns;
  }

  const model::Trace& trace_;
  const Periods& periods_;
  std::vector<int64_t> freed_ns_;  // by row of records.memory
};

}  // namespace

std::vector<Floor> FindFloors(const model::Trace& trace, const MemoryLevels& levels,
                              const Periods& periods) {
  std::vector<Floor> floors(levels.categories.size());
  if (periods.edges_ns.empty()) return floors;
  std::vector<std::vector<uint32_t>> rows(floors.size());
  for (uint32_t row = 0; row < levels.change_category.size(); ++row) {
    rows[levels.change_category[row]].push_back(row);
  }
  const FloorFinder finder(trace, periods);
  for (size_t id = 0; id < floors.size(); ++id) {
    floors[id] = finder.Find(levels.categories[id], rows[id]);
  }
  return floors;
}

}  // namespace gpuscope::analysis
