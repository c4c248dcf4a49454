#include "depth/ground.h"

#include <Eigen/Eigenvalues>
#include <random>

#include "core/quantile.h"
#include "image/resample.h"

namespace wildsplat {
namespace {

constexpr float kTolerance = 0.003f;   // of a point's depth: about two pixels
constexpr float kUsualHeight = 0.03f;  // of the scene's distance: eye height before a building
constexpr float kSteepest = 0.75f;     // cosine of the plane's angle to the cameras' own down
constexpr size_t kMostPoints = 600, kFewestPoints = 12;
constexpr int kTrials = 600;

struct Point {
  Vector3f position;
  float depth;
};

struct Clues {
  std::vector<Point> lying;           // confirmed ground
  std::vector<Point> feet;            // the lowest confirmed pixels of what stands on it
  std::vector<Point> standing;        // confirmed structure
  std::vector<Vector3f> in_the_open;  // most of the way from a camera to sky or other structure
  std::vector<Vector3f> rays;         // towards ground pixels, confirmed or not
  std::vector<Vector3f> skyline;      // unit rays to where the sky ends
};

Clues clues_in(const View& view, const Evidence& evidence) {
  Clues clues;
  const auto& [inverse_depth, weight, score] = evidence;
  const Size size = size_of(weight);
  const Map classes = resized(view.classes, size), ground = classes.slice(kGroundClass);
  const Map transient = classes.slice(kTransientClass), sky = classes.slice(kSkyClass);
  std::vector<float> depths = {0};
  for (const Sight& seen : known_points(evidence, 7)) depths.push_back(1 / seen.inverse_depth);
  const float clear = 0.7f * quantile(depths, 0.3f);
  for_each_pixel(size, [&](int i, float u, float v) {
    const bool sampled = i % 7 == 0, lying = ground[i] > 0.5f;
    if (lying && sampled) clues.rays.push_back(view.camera.ray(u, v));
    if (sampled && ground[i] + transient[i] < 0.1f && weight[i] == 0) {
      clues.in_the_open.push_back(view.camera.centre + clear * view.camera.ray(u, v));
    }
    const int below = std::min(i + size.width, size.area() - 1);
    if (sky[i] > 0.9f && sky[below] <= 0.9f)
      clues.skyline.push_back(view.camera.ray(u, v).normalized());
    if (weight[i] == 0) return;
    const Point point{view.camera.point({u, v, inverse_depth[i]}), 1 / inverse_depth[i]};
    if (!lying && i + size.width < size.area() && ground[below] > 0.5f) clues.feet.push_back(point);
    if (sampled) (lying ? clues.lying : clues.standing).push_back(point);
  });
  return clues;
}

// At most kMostPoints of one kind, spread evenly over all the views' own.
template <typename T>
std::vector<T> thinned(const std::vector<Clues>& parts, std::vector<T> Clues::* kind) {
  size_t total = 0, before = 0;
  for (const Clues& part : parts) total += (part.*kind).size();
  const size_t count = std::min(total, kMostPoints);
  std::vector<T> items;
  auto part = parts.begin();
  for (size_t k = 0; k < count; ++k) {
    while (k * total / count >= before + (*part.*kind).size()) before += (*part++.*kind).size();
    items.push_back((*part.*kind)[k * total / count - before]);
  }
  return items;
}

Clues gather(const Workshop& shop, const Views& views, const std::vector<Evidence>& evidence) {
  std::vector<Clues> parts(views.size());
  parallel_for(int64_t(views.size()), shop.threads,
               [&](int64_t i) { parts[i] = clues_in(views[i], evidence[i]); });
  return {thinned(parts, &Clues::lying),    thinned(parts, &Clues::feet),
          thinned(parts, &Clues::standing), thinned(parts, &Clues::in_the_open),
          thinned(parts, &Clues::rays),     thinned(parts, &Clues::skyline)};
}

float closeness(const Plane& plane, const Point& point) {
  const float error = plane.height_of(point.position) / (kTolerance * point.depth);
  return 1 / ((1 + error * error) * (1 + error * error));
}

float score(const Plane& plane, const Clues& clues, const Views& views, float distance) {
  const auto mean = [](const auto& items, auto measure) {
    float total = 0;
    for (const auto& item : items) total += measure(item);
    return total / std::max(float(items.size()), float(kMostPoints) / 6);
  };
  const auto near = [&](const Point& point) { return closeness(plane, point); };
  const auto buried = [&](const Point& point) {
    return float(plane.height_of(point.position) < -4 * kTolerance * point.depth);
  };
  const auto skyward = [&](const Vector3f& ray) { return float(plane.down.dot(ray) < 0); };
  const auto hidden = [&](const Vector3f& point) { return float(plane.height_of(point) < 0); };
  const auto sunk = [&](const Vector3f& ray) {
    return std::clamp(50 * plane.down.dot(ray), 0.f, 1.f);
  };
  float oddness = 0;
  for (const View& view : views) {
    const float height = std::max(1e-4f, plane.height_of(view.camera.centre) / distance);
    const float roll = view.camera.rotation.row(0).dot(plane.down);
    oddness += 0.08f * std::pow(std::log(height / kUsualHeight), 2.f) +
               100 * std::min(roll * roll, 0.01f) + 2 * float(height < kUsualHeight / 8);
  }
  return 2 * mean(clues.lying, near) + 0.5f * mean(clues.feet, near) -
         10 * mean(clues.standing, buried) - 5 * mean(clues.in_the_open, hidden) -
         0.5f * mean(clues.rays, skyward) - 5 * mean(clues.skyline, sunk) - oddness / views.size();
}

// One step of reweighted least squares, damped so that points along one line leave the tilt alone.
Plane polished(const Plane& plane, const std::vector<Point>& points) {
  Eigen::Matrix3d normal = Eigen::Matrix3d::Zero();
  Eigen::Vector3d gradient = Eigen::Vector3d::Zero();
  const Vector3f across = plane.down.unitOrthogonal(), along = plane.down.cross(across);
  for (const Point& point : points) {
    const Eigen::Vector3d row(across.dot(point.position), along.dot(point.position), -1);
    const double weight = closeness(plane, point) / (point.depth * point.depth);
    normal += weight * row * row.transpose();
    gradient += weight * row * plane.height_of(point.position);
  }
  normal.diagonal().array() += 0.05;
  const Vector3f step = (normal.inverse() * gradient).cast<float>();
  const Vector3f down = plane.down + step.x() * across + step.y() * along;
  return {down.normalized(), (plane.level + step.z()) / down.norm()};
}

}  // namespace

Vector3f estimate_down(const Views& views) {
  Matrix3f level = 0.02f * float(views.size()) * Matrix3f::Identity();
  Vector3f down = Vector3f::Zero();
  for (const View& view : views) {
    level += view.camera.rotation.row(0).transpose() * view.camera.rotation.row(0);
    down += view.camera.rotation.row(1);
  }
  down = level.inverse() * down;
  return down.norm() > 1e-3f ? down.normalized() : Vector3f(views[0].camera.rotation.row(1));
}

std::optional<Plane> fit_ground(const Workshop& shop, const Views& views,
                                const std::vector<Evidence>& evidence, float distance) {
  const Clues clues = gather(shop, views, evidence);
  std::vector<Point> points = clues.lying;
  points.insert(points.end(), clues.feet.begin(), clues.feet.end());
  if (clues.rays.size() < kMostPoints / 4) return {};
  // With no foot in sight, the lowest of the structure is the best clue.
  const Vector3f down = estimate_down(views);
  if (points.size() < kFewestPoints) {
    points = clues.standing;
    std::ranges::sort(points, {}, [&](const Point& point) { return -down.dot(point.position); });
    points.resize(points.size() / 10);
  }
  if (points.size() < kFewestPoints) return {};

  std::mt19937 random(0);
  const auto any_point = [&] { return points[random() % points.size()].position; };
  std::vector<Plane> trials;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Vector3f a = any_point(), b = any_point();
    const float height = kUsualHeight * std::exp2(float(random() % 600) / 100 - 2);
    const Vector3f underfoot =
        views[random() % views.size()].camera.centre + height * distance * down;
    Vector3f normal = (b - a).cross((trial % 2 ? any_point() : underfoot) - a).normalized();
    if (normal.dot(down) < 0) normal = -normal;
    trials.push_back({normal, normal.dot(a)});
    // Ground on several levels has no plane of its own. A level one under it all does no harm.
    if (trial % 4 == 0) trials.push_back({down, down.dot(underfoot)});
  }
  std::vector<float> scores(trials.size());
  parallel_for(int64_t(trials.size()), shop.threads,
               [&](int64_t i) { scores[i] = score(trials[i], clues, views, distance); });
  std::optional<Plane> best;
  float best_score = -std::numeric_limits<float>::infinity();
  const auto consider = [&](const Plane& plane, float value) {
    if (plane.down.dot(down) > kSteepest && value > best_score) best = plane, best_score = value;
  };
  for (size_t i = 0; i < trials.size(); ++i) consider(trials[i], scores[i]);
  for (int round = 0; best && round < 8; ++round) {
    const Plane better = polished(*best, points);
    consider(better, score(better, clues, views, distance));
  }
  const auto fits = [&](const Point& point) { return closeness(*best, point) > 0.5f; };
  if (best) best->measured = size_t(std::ranges::count_if(clues.lying, fits)) > kMostPoints / 4;
  return best;
}

Plane with_headroom(Plane plane, const Views& views, const Vector3f& centre, float distance) {
  if (plane.measured) return plane;
  const Vector3f hinge = centre + plane.height_of(centre) * plane.down;
  const auto lack = [&](const View& view) {
    return kUsualHeight * distance - plane.height_of(view.camera.centre);
  };
  for (int round = 0; round < 3; ++round) {
    const View& lowest = *std::ranges::max_element(views, {}, lack);
    const Vector3f arm = lowest.camera.centre - hinge;
    const float tilt = std::clamp(lack(lowest) / arm.norm(), 0.f, 0.03f);
    plane.down = (plane.down - tilt * arm.normalized()).normalized();
    plane.level = plane.down.dot(hinge);
  }
  // Cameras on opposite sides cannot all be served by tilting.
  plane.level += std::max(0.f, lack(*std::ranges::max_element(views, {}, lack)));
  return plane;
}

Map floor_map(const View& view, const std::optional<Plane>& plane, Size size) {
  Map floor(size.shape(), 0);
  const float height = plane ? plane->height_of(view.camera.centre) : 0;
  if (height <= 0) return floor;
  for_each_pixel(size, [&](int i, float u, float v) {
    floor[i] = std::max(0.f, plane->down.dot(view.camera.ray(u, v)) / height);
  });
  return floor;
}

}  // namespace wildsplat
