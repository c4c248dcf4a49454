#include "building/apron.h"

#include "image/resample.h"

namespace wildsplat {
namespace {

constexpr float kReach = 0.8f;       // of the layout's radius
constexpr float kCellAngle = 0.09f;  // a cell's side over its distance from any viewer
constexpr float kSunk = 0.04f;       // of a camera's height, to sort behind the ground that it saw
constexpr Size kColourGrid{256, 256};

}  // namespace

std::optional<Apron> Apron::under(const Views& views, const Layout& layout) {
  const auto above = [&](const View& view) {
    return layout.ground->height_of(view.camera.centre) > 0;
  };
  const auto sees_ground = [](const View& view) {
    return std::ranges::count(view.layers, kGround) > view.size.area() / 100;
  };
  if (!layout.ground || !std::ranges::all_of(views, above) ||
      std::ranges::none_of(views, sees_ground))
    return {};
  return Apron(views, layout);
}

Vector3f Apron::point(Point2 offset) const {
  return layout_.centre +
         layout_.axes * Vector3f(offset.x(), offset.y(), plane().height_of(layout_.centre));
}

Point2 Apron::from_canvas(Point2 at) const {
  const Point2 disc = 2 * at - Point2::Ones();
  return disc.normalized() * layout_.distance *
         std::expm1(disc.norm() * std::log1p(layout_.radius / layout_.distance));
}

Point2 Apron::to_canvas(Point2 offset) const {
  const float share =
      std::log1p(offset.norm() / layout_.distance) / std::log1p(layout_.radius / layout_.distance);
  return (offset.normalized() * share + Point2::Ones()) / 2;
}

int Apron::cell(const Vector3f& from, const Vector3f& ray) const {
  const float descent = ray.dot(plane().down);
  if (descent <= 0) return -1;
  const Vector3f hit = from + ray * plane().height_of(from) / descent - layout_.centre;
  const Point2 at = to_canvas((layout_.axes.transpose() * hit).head<2>());
  return kCanvasSheet.index(at.x(), at.y());
}

void Apron::tile(Surfels& surfels, const Map& colour, Point2 offset, float side) const {
  if (offset.norm() - side > kReach * layout_.radius) return;
  const Vector3f centre = point(offset);
  const auto distance = [&](const View& view) { return (view.camera.centre - centre).norm(); };
  const View& nearest = *std::ranges::min_element(views_, {}, distance);
  // People will look from anywhere among the cameras.
  const float height = plane().height_of(nearest.camera.centre);
  const float among = std::clamp(4 * height, 0.05f * layout_.distance, 0.1f * layout_.distance);
  const float limit =
      std::min(kCellAngle * std::max(distance(nearest) - 0.35f * layout_.distance, among),
               std::max(kWidestNearby * distance(nearest), 1e-4f * layout_.distance));
  if (side > limit) {
    for (const float x : {-0.25f, 0.25f}) {
      for (const float y : {-0.25f, 0.25f})
        tile(surfels, colour, offset + side * Point2(x, y), side / 2);
    }
    return;
  }
  const Point2 at = to_canvas(offset);
  Surfel surfel{colour_at(colour, at.x(), at.y()), {Tap::at(kApronSheet, at.x(), at.y(), 1)}};
  surfel.shape << centre + kSunk * height * plane().down,
      kSealingOverlap * side * layout_.axes.leftCols<2>();
  surfels.push_back(surfel);
}

void Apron::fade_out(Surfels& tiles, const Map& seen) const {
  float reach = layout_.distance;
  for (const View& view : views_)
    reach = std::max(reach, (view.camera.centre - layout_.centre).norm());
  for (Surfel& tile : tiles) {
    const Vector3f offset = tile.shape.col(0) - layout_.centre;
    const Point2 at = to_canvas((layout_.axes.transpose() * offset).head<2>());
    const float evidence = 20 * seen[size_of(seen).index(at.x(), at.y())];
    tile.opacity *= std::clamp(std::max(2 - offset.norm() / reach, evidence), 0.f, 1.f);
  }
  std::erase_if(tiles, [](const Surfel& tile) { return tile.opacity == 0; });
}

Surfels Apron::surfels(const Workshop& shop, int typical) const {
  const Canvas canvas = paint(shop, views_, typical, kGround, false, kColourGrid,
                              [&](Point2 at) { return point(from_canvas(at)); });
  Surfels tiles;
  if (std::ranges::max(canvas.seen) > 0) tile(tiles, canvas.colour, {0, 0}, 2 * layout_.radius);
  fade_out(tiles, blurred(canvas.seen, 4));
  return tiles;
}

}  // namespace wildsplat
