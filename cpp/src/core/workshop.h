#pragma once

#include <chrono>
#include <cmath>
#include <functional>
#include <future>
#include <thread>

#include "wildsplat/model.h"
#include "wildsplat/thread_pool.h"

namespace wildsplat {

// What each stage works with: the engines, the threads, and a way to report progress.
struct Workshop {
  const Model& model;
  int threads;
  // Told the share of the current stage that is done. It may throw, to cancel.
  std::function<void(double)> progress = [](double) {};

  Tensors run(const std::string& engine, const Tensors& inputs) const {
    return model.engine(engine).run(inputs);
  }

  // The output `kept` only goes on to other engines, so on a GPU it stays there.
  Tensors run_keeping(const std::string& engine, const Tensors& inputs,
                      const std::string& kept) const {
    return model.engine(engine).run_with(inputs, {.keep = {kept}});
  }

  // For a call that may take seconds. It keeps reporting, so that the caller can cancel it.
  Tensors run_long(const std::string& engine, const Tensors& inputs) const {
    std::packaged_task<Tensors(std::stop_token)> task([&](std::stop_token stop) {
      return model.engine(engine).run_with(inputs, {.stop = stop});
    });
    std::future<Tensors> result = task.get_future();
    const std::jthread worker(std::move(task));
    return awaited(result);
  }

  template <typename Result>
  Result awaited(std::future<Result>& result) const {
    while (result.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready)
      progress(0);
    return result.get();
  }

  Array<float> fill(const Array<float>& values, const Array<float>& weight) const {
    return run("fill", {{"values", values}, {"weight", weight}}).get("filled");
  }

  // Calls body(index) on every thread, and reports on the caller's. Calls may be nested.
  void for_each(size_t count, const std::function<void(int)>& body) const {
    const auto caller = std::this_thread::get_id();
    parallel_for(int64_t(count), threads, [&](int64_t index) {
      if (std::this_thread::get_id() == caller) progress(double(index) / double(count));
      body(int(index));
    });
  }

  // Calls body(first, end) in the same way, for runs of `step` among `count` items.
  void for_runs(int64_t count, int64_t step,
                const std::function<void(int64_t, int64_t)>& body) const {
    for_each((count + step - 1) / step,
             [&](int64_t run) { body(run * step, std::min(count, (run + 1) * step)); });
  }

  // Rows for one call of an engine: what a CPU's cache holds, or enough to be worth a GPU's while.
  int64_t rows_per_call(int64_t on_cpu) const { return model.gpu() ? 1 << 15 : on_cpu; }

  // The same tools for the work between two shares of the stage.
  Workshop part(double from, double to) const {
    return {model, threads,
            [=, whole = progress](double done) { whole(std::lerp(from, to, done)); }};
  }
  // The same for step `index` of `count` equal steps.
  Workshop step(int index, int count) const {
    return part(double(index) / count, double(index + 1) / count);
  }
};

}  // namespace wildsplat
