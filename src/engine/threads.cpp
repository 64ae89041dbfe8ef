#include "engine/threads.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "support/platform/system.h"

namespace opfit::engine {
namespace {

class Job {
 public:
  Job(int64_t count, int64_t grain, const ThreadPool::Task& task) : count_(count), grain_(grain), task_(task) {}

  void work() {
    try {
      for (int64_t first = next_.fetch_add(grain_); first < count_; first = next_.fetch_add(grain_)) {
        task_(first, std::min(first + grain_, count_));
      }
    } catch (...) {
      next_ = count_;
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  int64_t count_, grain_;
  const ThreadPool::Task& task_;
  std::atomic<int64_t> next_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace

class ThreadPool::Crew {
 public:
  ~Crew() {
    {
      const std::lock_guard lock(mutex_);
      is_closing_ = true;
    }
    posted_.notify_all();
    for (std::thread& worker : workers_) worker.join();
  }

  // Returns false if the workers are busy with another job. The caller waits only for workers that have started on this
  // job, never for one to wake up.
  bool share(Job& job, int worker_count) {
    std::unique_lock lock(mutex_);
    if (is_busy_) return false;
    while (std::ssize(workers_) < worker_count) workers_.emplace_back([this] { serve(); });
    is_busy_ = true;
    open_job_ = &job;
    lock.unlock();
    posted_.notify_all();
    job.work();
    lock.lock();
    open_job_ = nullptr;
    left_.wait(lock, [&] { return working_ == 0; });
    is_busy_ = false;
    return true;
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      posted_.wait(lock, [&] { return is_closing_ || open_job_ != nullptr; });
      if (is_closing_) return;
      Job& job = *open_job_;
      ++working_;
      lock.unlock();
      job.work();
      lock.lock();
      open_job_ = nullptr;
      if (--working_ == 0) left_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_, left_;
  std::vector<std::thread> workers_;
  Job* open_job_ = nullptr;
  int working_ = 0;
  bool is_busy_ = false;
  bool is_closing_ = false;
};

ThreadPool::ThreadPool(int threads) : size_(threads > 0 ? threads : usable_cores()), crew_(std::make_unique<Crew>()) {}

ThreadPool::~ThreadPool() = default;

void ThreadPool::for_each(int64_t count, int64_t grain, const Task& task) {
  Job job(count, grain, task);
  if (size_ == 1 || count <= grain || !crew_->share(job, size_ - 1)) job.work();
  job.rethrow();
}

}  // namespace opfit::engine
