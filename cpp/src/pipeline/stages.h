#pragma once

#include <chrono>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "core/checkpoint.h"
#include "core/workshop.h"
#include "wildsplat/reconstructor.h"

namespace wildsplat {

// Hands each stage its tools, and times it.
class Stages {
 public:
  // `pixels` is the working size of all the views together.
  Stages(const Workshop& shop, const ReconstructOptions& options, double pixels, Scene& scene)
      : shop_(shop),
        options_(options),
        small_(pixels < 1e6 && !shop.model.one_pass()),
        scene_(scene) {}

  // `name` is for the timings, and `activity` for people watching the progress.
  void operator()(const std::string& name, const std::string& activity,
                  const std::function<void(const Workshop&)>& stage) const {
    Workshop shop = shop_;
    double latest = 0;
    shop.progress = [&, caller = std::this_thread::get_id()](double done) {
      if (std::this_thread::get_id() != caller) return;
      const Watch none(nullptr);  // the callback may use the library itself
      latest = std::max(latest, done);
      if (options_.progress) options_.progress(activity, latest);
    };
    const Watch watch([&] { shop.progress(latest); });
    const auto start = std::chrono::steady_clock::now();
    stage(shop);
#ifdef __GLIBC__
    // Otherwise each thread's heap keeps its own peak, and they add up. Beside a GPU, or in a small
    // job, the stages are so short that touching the pages afresh would be much of their time.
    if (!shop.model.gpu() && !small_) malloc_trim(0);
#endif
    shop.progress(1);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    scene_.timings.emplace_back(name, taken.count());
  }

 private:
  const Workshop shop_;
  const ReconstructOptions& options_;
  const bool small_;
  Scene& scene_;
};

}  // namespace wildsplat
