#include "support/tasks.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "support/interrupt.h"

namespace opfit {
namespace {

class Workers {
 public:
  Workers(size_t count, const std::function<void(size_t)>& work) : work_(work), end_(count) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() {
    fail(0, nullptr);
    for (std::thread& thread : threads_) thread.join();
  }

  void add_thread() {
    const std::lock_guard lock(mutex_);
    threads_.emplace_back([this] { serve(); });
    ++running_;
  }

  // Waits for a task to finish. Nothing once all have.
  std::optional<size_t> next_finished() {
    constexpr std::chrono::milliseconds kBetweenPolls{50};
    for (;; poll_interrupt()) {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, kBetweenPolls, [&] { return reported_ < finished_.size() || running_ == 0; });
      if (reported_ < finished_.size()) return finished_[reported_++];
      if (running_ > 0) continue;
      if (failure_) std::rethrow_exception(failure_);
      return std::nullopt;
    }
  }

 private:
  void serve() {
    for (size_t index = next_++; index < end_; index = next_++) {
      try {
        set_interrupt_test([this, index] { return index >= end_; });
        work_(index);
        const std::lock_guard lock(mutex_);
        finished_.push_back(index);
        changed_.notify_one();
      } catch (...) {
        fail(index, std::current_exception());
      }
    }
    const std::lock_guard lock(mutex_);
    --running_;
    changed_.notify_one();
  }

  void fail(size_t index, const std::exception_ptr& failure) {
    const std::lock_guard lock(mutex_);
    if (index >= end_) return;
    end_ = index;
    failure_ = failure;
  }

  const std::function<void(size_t)>& work_;
  std::atomic<size_t> next_ = 0;
  std::atomic<size_t> end_;  // tasks from here on are not wanted
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<size_t> finished_;
  size_t reported_ = 0;
  int running_ = 0;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};

}  // namespace

void run_tasks(size_t count, int threads, const std::function<void(size_t)>& work,
               const std::function<void(size_t)>& done) {
  if (threads <= 1 || count <= 1) {
    for (size_t index = 0; index < count; ++index) {
      work(index);
      done(index);
    }
    return;
  }
  Workers workers(count, work);
  for (size_t i = 0; i < std::min<size_t>(threads, count); ++i) workers.add_thread();
  while (const std::optional<size_t> index = workers.next_finished()) done(*index);
}

}  // namespace opfit
