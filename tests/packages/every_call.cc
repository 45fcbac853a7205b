// Uses all of the C++ interface, so that its templates are compiled.
#include <gpuscope/gpuscope.h>

#include <string>
#include <string_view>
#include <utility>

enum class Phase { kPrefill, kDecode };

double UseEverything(const std::string& name, const void* block);

double UseEverything(const std::string& name, const void* block) {
  // clang-format off
  GPUSCOPE("literal"); GPUSCOPE("on the same line");
  // clang-format on
  GPUSCOPE(name);
  GPUSCOPE("numbers", "int", -1, "size", name.size(), "float", 0.5F, "bool", true, "char", 'c');
  GPUSCOPE("others", "enum", Phase::kDecode, "string", name, "view", std::string_view(name));
  const gpuscope::Scope scope(name.c_str(), "text", "literal");
  gpuscope::Range request("request", "id", 7U);
  gpuscope::Range moved = std::move(request);
  moved = gpuscope::Range();
  moved.End();
  gpuscope::Mark("mark");
  gpuscope::Mark(name, "phase", Phase::kPrefill);
  gpuscope::Counter("depth", name.size());
  gpuscope::TrackAlloc("cache", block, name.size());
  gpuscope::TrackFree("cache", block);
  gpuscope::Start();
  gpuscope::Snapshot();
  gpuscope::Snapshot(name);
  gpuscope::Stop();
  const gpuscope::LiveStats stats = gpuscope::Stats();
  if (!gpuscope::Flush() || stats.Find(name) == nullptr || stats.devices.empty()) return 0;
  return stats.devices[0].busy_share();
}
