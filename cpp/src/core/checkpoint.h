// Lets a caller cancel work that reports no progress of its own.
#pragma once

#include <chrono>
#include <functional>
#include <utility>

namespace wildsplat {

inline constexpr size_t kBetweenCheckpoints = 1 << 16;  // items of a tight loop

// While one lives, checkpoint() on its thread calls `poll` a few times a second, which may throw.
class Watch {
 public:
  explicit Watch(std::function<void()> poll)
      : poll_(std::move(poll)), outer_(std::exchange(current_, this)) {}
  ~Watch() { current_ = outer_; }
  Watch(const Watch&) = delete;

  friend void checkpoint();

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterval{200};
  static inline thread_local Watch* current_ = nullptr;

  std::function<void()> poll_;
  Watch* outer_;
  Clock::time_point due_ = Clock::now() + kInterval;
};

inline void checkpoint() {
  Watch* watch = Watch::current_;
  if (!watch || !watch->poll_ || Watch::Clock::now() < watch->due_) return;
  watch->poll_();
  watch->due_ = Watch::Clock::now() + Watch::kInterval;
}

}  // namespace wildsplat
