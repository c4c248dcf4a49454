#include "building/finish.h"

#include <cstring>

#include "wildsplat/gradients.h"

namespace wildsplat {
namespace {

constexpr int64_t kGaussiansPerCall = 4096;  // so that the network's layers stay in cache

// One backward pass gives three sums: the picture is drawn in the red channel, and the other two
// are the same everywhere, so that they add nothing to the gradients of shape and opacity.
Array<float> feedback_from(const Workshop& shop, const Gaussians& gaussians, const Views& views,
                           const std::vector<Camera>& cameras) {
  Array<float> feedback({gaussians.size(), kFeedback}, 0);
  Gaussians grey = gaussians;
  grey.sh = Array<float>(gaussians.sh.shape(), 0);
  for (int64_t i = 0; i < grey.sh.size(); i += 3)
    grey.sh[i] = Vector3f::Map(&gaussians.sh[i]).mean();
  const RenderOptions drawing{.threads = shop.threads, .background = {0.5f, 0.5f, 0.5f}};
  for (size_t index = 0; index < cameras.size(); ++index) {
    shop.progress(double(index) / double(cameras.size()));
    const View& view = views[index];
    const int area = view.size.area();
    const Frame frame = render(grey, cameras[index], drawing);
    Frame slope{Array<float>(frame.rgb.shape()), {}, {}};
    for (int i = 0; i < area; ++i) {
      const float error =
          frame.rgb[3 * i] - (view.image[i] + view.image[area + i] + view.image[2 * area + i]) / 3;
      Vector3f::Map(&slope.rgb[3 * i]) = view.presence[i] * Vector3f(error, 1, std::abs(error));
    }
    const Gaussians found = render_backward(grey, cameras[index], frame, slope, drawing).gaussians;
    for (int64_t g = 0; g < gaussians.size(); ++g) {
      const float pixels = found.sh[3 * g + 1] / kShC0;
      if (!(pixels > 0)) continue;
      float* sums = &feedback[g * kFeedback];
      const float opacity = found.opacities[g] * gaussians.opacities[g];
      sums[kPixels] += pixels;
      sums[kMostPixels] = std::max(sums[kMostPixels], pixels);
      sums[kError] += found.sh[3 * g] / kShC0;
      sums[kAbsoluteError] += found.sh[3 * g + 2] / kShC0;
      sums[opacity > 0 ? kHarm : kHelp] += std::abs(opacity);
      sums[kSizeGradient] +=
          Vector3f::Map(&found.scales[3 * g]).dot(Vector3f::Map(&gaussians.scales[3 * g]));
      sums[kViews] += std::min(1.f, 10 * pixels);
    }
  }
  return feedback;
}

}  // namespace

Array<float> finish(const Workshop& shop, Gaussians& gaussians, const Surfels& surfels,
                    const Views& views, const std::vector<Camera>& cameras) {
  const int64_t count = gaussians.size();
  const int64_t step = shop.rows_per_call(kGaussiansPerCall);
  const Array<float> feedback = cameras.empty()
                                    ? Array<float>({step, kFeedback}, 0)
                                    : feedback_from(shop.part(0, 0.8), gaussians, views, cameras);
  const Array<float> sh = gaussians.sh.reshaped({count, 3});
  shop.part(0.8, 1).for_runs(count, step, [&](int64_t first, int64_t end) {
    const int64_t row = cameras.empty() ? 0 : first;
    Array<uint8_t> cues({end - first, kCues});
    for (int64_t g = first; g < end; ++g)
      std::memcpy(&cues[(g - first) * kCues], surfels[g].cues.data(), kCues);
    const Tensors result = shop.run("finish", {{"cues", cues},
                                               {"feedback", feedback.slice(row, row + end - first)},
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
