#include "one_pass/framing.h"

#include "core/quantile.h"
#include "image/resample.h"
#include "image/view.h"

namespace wildsplat {

Framing frame_photos(const std::vector<Size>& sizes, double area) {
  std::vector<float> shapes;
  for (const Size size : sizes) shapes.push_back(std::log(float(size.width) / float(size.height)));
  constexpr int kTall = 10000;
  const Size shape{int(kTall * std::exp(median(shapes))), kTall};
  const Size rounded = fitted(shape, area, kPatch);
  const Size canvas{std::max(rounded.width, 2 * kPatch), std::max(rounded.height, 2 * kPatch)};

  Framing framing{canvas, {}};
  for (const Size size : sizes) {
    const double scale =
        std::min(double(canvas.width) / size.width, double(canvas.height) / size.height);
    // What rounding to whole patches leaves over is stretched away, as upstream does. Margins are
    // equal, since the networks take the principal point to be the canvas's centre.
    const auto margin = [&](int side, int room) {
      const double spare = room - scale * side;
      return spare < kPatch ? 0 : std::min(int(std::lround(spare / 2)), room / 2 - 1);
    };
    const int left = margin(size.width, canvas.width), top = margin(size.height, canvas.height);
    framing.boxes.push_back({left, top, {canvas.width - 2 * left, canvas.height - 2 * top}});
  }
  return framing;
}

Photo framed(const Photo& photo, const Box& box, Size canvas) {
  const bool fits = photo.shape() == Shape{box.size.height, box.size.width, 3};
  const Photo scaled = fits ? photo : interleaved(resized(planar(photo), box.size, Filter::kCubic));
  Photo result({canvas.height, canvas.width, 3}, 255);
  for (int i = 0; i < box.size.area(); i += box.size.width)
    std::copy_n(&scaled[3 * i], 3 * box.size.width, &result[3 * box.in(canvas, i)]);
  return result;
}

Map cut_out(const Map& map, const Box& box) {
  if (box.size == size_of(map)) return map;
  Map part(box.size.shape());
  for (int i = 0; i < box.size.area(); i += box.size.width)
    std::copy_n(&map[box.in(size_of(map), i)], box.size.width, &part[i]);
  return part;
}

}  // namespace wildsplat
