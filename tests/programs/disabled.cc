// Built into a library that may have no undefined symbol, and does not link gpuscope.
#define GPUSCOPE_DISABLE
#include <gpuscope/gpuscope.h>

#include <string>
#include <utility>

int CountEvaluationsWhenDisabled() {
  int evaluations = 0;
  const auto evaluate = [&] { return ++evaluations; };
  GPUSCOPE("gone");
  GPUSCOPE("gone", "n", evaluate());
  const gpuscope::Scope scope(std::string("gone"));
  gpuscope::Range range("gone", "n", 1);
  gpuscope::Range moved = std::move(range);
  moved.End();
  gpuscope::Mark("gone");
  gpuscope::Counter("gone", 1);
  gpuscope::TrackAlloc("gone", &evaluations, 4);
  gpuscope::TrackFree("gone", &evaluations);
  gpuscope::Start();
  gpuscope::Stop();
  gpuscope::Flush();
  gpuscope::Snapshot("gone");
  return evaluations + static_cast<int>(gpuscope::Stats().scopes.size());
}
