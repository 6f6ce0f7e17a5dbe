// Shares tasks among threads that live for one call.
//
// With no pool and no OpenMP, nothing is left to clash with a framework's runtime or to break in a forked
// child. The price is a thread's start, so small jobs stay on the caller's thread.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <future>
#include <vector>

#include "target.h"

namespace resight::cpu {

class Tasks {
 public:
  explicit Tasks(int64_t count) : count_(count) {}

  // Claims a task that no other thread has; false when none is left.
  bool take(int64_t& task) {
    task = next_.fetch_add(1, std::memory_order_relaxed);
    return task < count_;
  }

 private:
  const int64_t count_;
  std::atomic<int64_t> next_{0};
};

// Runs `worker(Tasks&)` on as many threads as the job, about `nanoseconds` on one core, keeps busy.
template <class Worker>
void share(Cpu cpu, int64_t task_count, int64_t nanoseconds, Worker&& worker) {
  constexpr int64_t kNanosecondsWorthAThread = 200'000;
  const int64_t threads =
      std::min({int64_t{cpu.threads}, task_count, nanoseconds / kNanosecondsWorthAThread});
  Tasks tasks(task_count);
  std::vector<std::future<void>> others;  // their destructors wait, should this thread throw
  for (int64_t i = 1; i < threads; ++i) {
    others.push_back(std::async(std::launch::async, [&] { worker(tasks); }));
  }
  worker(tasks);
  for (auto& other : others) other.get();
}

}  // namespace resight::cpu
