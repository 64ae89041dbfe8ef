#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace opfit::engine {

// A thread pool. Its threads start when it is first given work.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);  // counting the calling thread; 0: one for each core
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return size_; }

  // Calls `task` on [0, count) in chunks of `grain`, and rethrows what it throws. If the pool is busy, with another
  // caller or with an enclosing task, the calling thread does all the work itself.
  using Task = std::function<void(int64_t first, int64_t end)>;
  void for_each(int64_t count, int64_t grain, const Task& task);

 private:
  class Crew;
  int size_;
  std::unique_ptr<Crew> crew_;
};

// How many items, of about `cost` operations each, are worth handing to another thread.
inline int64_t grain_for(int64_t cost) { return 1 + (int64_t{1} << 15) / (cost + 1); }

}  // namespace opfit::engine
