#include "building/finish.h"

#include <atomic>
#include <cstring>

#include "core/checkpoint.h"
#include "pipeline/local_frame.h"
#include "render/credit.h"

namespace wildsplat {
namespace {

constexpr int64_t kGaussiansPerCall = 4096;  // so that the network's layers stay in cache
constexpr int64_t kCreditsPerTask = 16384;
constexpr int kThreadsPerView = 4;  // a small picture has too few regions to keep more busy

void add_credits(std::span<const Credit> credits, Array<float>& feedback, const Workshop& shop) {
  shop.for_runs(std::ssize(credits), kCreditsPerTask, [&](int64_t first, int64_t end) {
    for (int64_t g = first; g < end; ++g) {
      const auto& [pixels, error, absolute_error, opacity, size] = credits[g];
      if (!(pixels > 0)) continue;
      float* sums = &feedback[g * kFeedback];
      sums[kPixels] += pixels;
      sums[kMostPixels] = std::max(sums[kMostPixels], pixels);
      sums[kError] += error;
      sums[kAbsoluteError] += absolute_error;
      sums[kHarm] += std::max(opacity, 0.f);
      sums[kHelp] -= std::min(opacity, 0.f);
      sums[kSizeGradient] += size;
      sums[kViews] += std::min(1.f, 10 * pixels);
    }
  });
}

Map grey_of(const View& view) {
  const int area = view.size.area();
  Map grey(view.size.shape());
  for (int i = 0; i < area; ++i)
    grey[i] = (view.image[i] + view.image[area + i] + view.image[2 * area + i]) / 3;
  return grey;
}

// For the first `count` Gaussians. Lanes draw views side by side, and add their credits in the
// views' order, so that the sums do not depend on the threads.
Array<float> feedback_from(const Workshop& shop, const Gaussians& gaussians, int64_t count,
                           const Views& views) {
  Array<float> feedback = bulk_array({count, kFeedback});
  std::ranges::fill(feedback, 0);
  const int total = int(views.size());
  const int lanes = std::clamp(shop.threads / kThreadsPerView, 1, total);
  std::atomic<int> added = 0;  // views; negative once a lane has failed
  const auto run_lane = [&](int lane) {
    try {
      for (int index = lane; index < total; index += lanes) {
        shop.progress(double(index) / total);
        const Watch none(nullptr);  // a progress callback might render, and overwrite the credits
        const View& view = views[index];
        const auto credits = give_credit(gaussians, count, camera_of(view.camera, view.size),
                                         grey_of(view), view.presence, shop.threads);
        for (int seen = added; seen != index; seen = added) {
          if (seen < 0) return;
          added.wait(seen);
        }
        add_credits(credits, feedback, {shop.model, shop.threads});
        ++added;
        added.notify_all();
      }
    } catch (...) {
      added = -total;
      added.notify_all();
      throw;
    }
  };
  // Not the pool's threads, each of which would keep the rasteriser's buffers for good.
  std::vector<std::future<void>> others;
  for (int lane = 1; lane < lanes; ++lane)
    others.push_back(std::async(std::launch::async, run_lane, lane));
  run_lane(0);
  for (std::future<void>& other : others) other.get();
  return feedback;
}

}  // namespace

Array<float> finish(const Workshop& shop, Gaussians& gaussians, const Surfels& surfels,
                    const Views& views) {
  int64_t count = gaussians.size();
  while (count > 0 && surfels[count - 1].cues[kIsSurface] == Cues()[kIsSurface]) --count;
  const int64_t step = shop.rows_per_call(kGaussiansPerCall);
  const Array<float> feedback = feedback_from(shop.part(0, 0.8), gaussians, count, views);
  const Array<float> sh = gaussians.sh.reshaped({gaussians.size(), 3});
  shop.part(0.8, 1).for_runs(count, step, [&](int64_t first, int64_t end) {
    Array<uint8_t> cues({end - first, kCues});
    for (int64_t g = first; g < end; ++g)
      std::memcpy(&cues[(g - first) * kCues], surfels[g].cues.data(), kCues);
    const Tensors result = shop.run("finish", {{"cues", cues},
                                               {"feedback", feedback.slice(first, end)},
                                               {"scales", gaussians.scales.slice(first, end)},
                                               {"opacities", gaussians.opacities.slice(first, end)},
                                               {"sh", sh.slice(first, end)}});
    std::ranges::copy(result.get("new_scales"), &gaussians.scales[3 * first]);
    std::ranges::copy(result.get("new_opacities"), &gaussians.opacities[first]);
    std::ranges::copy(result.get("new_sh"), &gaussians.sh[3 * first]);
  });
  return feedback;
}

}  // namespace wildsplat
