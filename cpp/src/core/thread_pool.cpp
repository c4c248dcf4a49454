#include "wildsplat/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <list>
#include <mutex>
#include <thread>

#include "core/checkpoint.h"
#include "wildsplat/error.h"

namespace wildsplat {
namespace {

constexpr int kMaxThreads = 1024;

struct Job {
  const std::function<void(int64_t)>& body;
  const int64_t count;
  int vacancies;  // workers that may still join
  int working = 0;
  std::atomic<int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr error = nullptr;

  void drain() {
    try {
      for (int64_t index = next++; index < count; index = next++) {
        checkpoint();
        body(index);
      }
    } catch (...) {
      next = count;
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

class Pool {
 public:
  void run(Job& job) {
    std::unique_lock lock(mutex_);
    for (; workers_ < job.vacancies; ++workers_) std::thread([this] { serve(); }).detach();
    open_.push_back(&job);
    lock.unlock();
    posted_.notify_all();
    job.drain();
    lock.lock();
    open_.remove(&job);
    finished_.wait(lock, [&] { return job.working == 0; });
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      posted_.wait(lock, [&] { return !open_.empty(); });
      Job& job = *open_.front();
      if (--job.vacancies == 0) open_.pop_front();
      ++job.working;
      lock.unlock();
      job.drain();
      lock.lock();
      if (--job.working == 0) finished_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_, finished_;
  std::list<Job*> open_;
  int workers_ = 0;
};

// Never destroyed, since its workers outlive main(). A forked child has none of them, so it gets a
// new pool.
Pool& pool() {
  static Pool* instance = [] {
    pthread_atfork(nullptr, nullptr, [] { instance = new Pool; });
    return new Pool;
  }();
  return *instance;
}

}  // namespace

int resolve_threads(int threads) {
  if (threads < 0 || threads > kMaxThreads) {
    throw Error("threads must be from 1 to ", kMaxThreads, ", or 0 for every core, not ", threads,
                ".");
  }
  if (threads > 0) return threads;
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    return CPU_COUNT(&allowed);
  }
#endif
  return std::max(1, int(std::thread::hardware_concurrency()));
}

void parallel_for(int64_t count, int threads, const std::function<void(int64_t)>& body) {
  Job job{body, count, int(std::min<int64_t>(resolve_threads(threads), count)) - 1};
  job.vacancies > 0 ? pool().run(job) : job.drain();
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace wildsplat
