// Keeps fork away from short work that holds a lock which is not ours, such as libunwind's. The
// lock would stay locked in the child for ever.
#pragma once

namespace gpuscope::runtime {

// Makes fork wait until no ForkGuard is held. Call once, before the first guard is made.
void InstallForkGuards();

// Holds off forks for the length of a block, which must wait for nothing. It never waits for a fork
// itself, since its thread may hold a lock that the fork needs. Guards may nest.
class ForkGuard {
 public:
  ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();

  // False if a fork is under way.
  bool held() const { return held_; }

 private:
  const bool held_;
};

}  // namespace gpuscope::runtime
