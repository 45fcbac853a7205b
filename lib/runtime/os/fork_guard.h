// Keeps fork away from work that holds a lock which is not ours: the loader's, the driver's, or the
// guard of a static. Such a lock would stay locked in the child for ever.
#pragma once

namespace gpuscope::runtime {

// Makes fork wait until no ForkGuard is alive. Call once, before the first guard is made.
void InstallForkGuards();

// Waits for forks that are under way, and holds off new ones for the length of a block. The block
// must not wait for the disk or the GPU. Guards may nest.
class ForkGuard {
 public:
  ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();
};

// A ForkGuard that never waits, for host threads: one of them may hold a lock that the fork needs.
class TryForkGuard {
 public:
  TryForkGuard();
  TryForkGuard(const TryForkGuard&) = delete;
  TryForkGuard& operator=(const TryForkGuard&) = delete;
  ~TryForkGuard();

  // False if a fork is under way.
  bool held() const { return held_; }

 private:
  const bool held_;
};

}  // namespace gpuscope::runtime
