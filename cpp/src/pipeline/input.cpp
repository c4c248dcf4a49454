#include "pipeline/input.h"

#include <Eigen/LU>
#include <cmath>
#include <iomanip>

#include "core/shape_text.h"
#include "one_pass/memory.h"
#include "pipeline/settings.h"

namespace wildsplat {
namespace {

constexpr double kMostPixels = 8e6;  // over all views, which bounds memory
// What the stages after `geometry` hold, for each pixel of the working size and for each photo.
constexpr double kBytesPerPixel = 150, kBytesPerPhoto = 3e6;

void check_memory(const Model& model, const std::vector<Photo>& photos, Quality quality) {
  const OnePass& network = *model.one_pass();
  const double each = (model.gpu() ? 0 : double(network.area) * network.bytes_per_pixel) +
                      kBytesPerPixel * working_area(photos, quality) + kBytesPerPhoto;
  const double needed = each * double(photos.size()), available = available_memory();
  if (needed <= available) return;
  const auto fitting = int64_t(available / each);
  throw Error("", photos.size(), photos.size() > 1 ? " photos need about " : " photo needs about ",
              std::fixed, std::setprecision(1), needed / 1e9, " GB of memory with '", model.name(),
              "', and ", available / 1e9, " GB is available. Free some memory, or use ",
              fitting ? "at most " + std::to_string(fitting) + " photos." : "a smaller model.");
}

void check_camera(const Camera& camera, size_t index) {
  const auto& [fx, fy, cx, cy, r, t, width, height] = camera;
  if (!std::isfinite(fx + fy + cx + cy + t[0] + t[1] + t[2]) || std::min(fx, fy) <= 0 ||
      std::min(width, height) <= 0) {
    throw Error("Camera ", index,
                " must be finite, with positive focal lengths, width and height.");
  }
  const auto rotation = Eigen::Matrix3d::Map(r.data());
  if (!(rotation.isUnitary(0.01) && rotation.determinant() > 0)) {
    throw Error("Camera ", index,
                "'s rotation is scaled, sheared or mirrored. Give a rigid motion from the world to "
                "OpenCV axes.");
  }
}

}  // namespace

void check_photo(const Photo& photo) {
  if (photo.shape().size() != 3 || photo.dim(2) < 3 || photo.dim(2) > 4 || photo.empty()) {
    throw Error("A photo must have shape [height, width, 3 or 4], not ", shape_text(photo.shape()),
                ".");
  }
}

void ReconstructOptions::check() const {
  if (max_gaussians < kMinGaussians) {
    throw Error("max_gaussians must be at least ", kMinGaussians, ", not ", max_gaussians, ".");
  }
}

void check_input(const Model& model, const std::vector<Photo>& photos,
                 const std::vector<Camera>& cameras, const ReconstructOptions& options) {
  const size_t fewest = model.one_pass() ? 1 : 2;
  if (photos.size() < fewest || photos.size() > kMaxPhotos) {
    throw Error("A scene needs from ", fewest, " to ", kMaxPhotos, " usable photos, not ",
                photos.size(), ".");
  }
  if (cameras.size() != photos.size() && !(cameras.empty() && model.one_pass())) {
    throw Error("There are ", photos.size(), " photos and ", cameras.size(),
                " cameras. Give one for each, or none to a one-pass model.");
  }
  options.check();
  std::ranges::for_each(photos, check_photo);
  for (size_t i = 0; i < cameras.size(); ++i) check_camera(cameras[i], i);
  if (model.one_pass()) check_memory(model, photos, options.quality);
}

double working_area(const std::vector<Photo>& photos, Quality quality) {
  double largest = 320 * 240;
  for (const Photo& photo : photos)
    largest = std::max(largest, double(photo.size() / photo.dim(2)));
  const double wanted = settings_for(quality).detail.area;
  return std::min({wanted, largest, kMostPixels / double(photos.size())});
}

}  // namespace wildsplat
