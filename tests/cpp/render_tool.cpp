// render_tool IN.ply OUT.ply: writes an image, its solid depth, and their gradient for the means.
// Then it writes the credit of the first 400 Gaussians, with a fifth of their opacity.
#include <cstdio>

#include "render/credit.h"
#include "wildsplat/gradients.h"
#include "wildsplat/ply.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const wildsplat::Gaussians gaussians = wildsplat::load_ply(argv[1]);
  wildsplat::save_ply(gaussians, argv[2]);
  const wildsplat::Camera camera{.fx = 100,
                                 .fy = 100,
                                 .cx = 75,
                                 .cy = 35,
                                 .translation = {0, 0, 4},
                                 .width = 150,
                                 .height = 70};
  const wildsplat::RenderOptions options{.threads = 2, .depth = wildsplat::DepthMode::kSolid};
  const wildsplat::Frame frame = wildsplat::render(gaussians, camera, options);
  const auto gradients =
      wildsplat::render_backward(gaussians, camera, frame, {frame.rgb, frame.alpha, {}}, options);
  for (const auto& array : {frame.rgb, frame.depth, gradients.gaussians.means}) {
    std::fwrite(array.data(), sizeof(float), array.size(), stdout);
  }

  wildsplat::Gaussians faint = gaussians;
  for (float& opacity : faint.opacities) opacity /= 5;
  const auto credits = wildsplat::give_credit(
      faint, 400, camera, wildsplat::Array<float>({70, 150}, 0.48f), frame.alpha, 1);
  std::fwrite(credits.data(), sizeof credits[0], credits.size(), stdout);
}
