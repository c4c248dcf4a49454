#include "one_pass/prediction.h"

#include <Eigen/Geometry>

#include "core/bulk.h"
#include "core/shape_text.h"
#include "image/resample.h"
#include "image/turns.h"

namespace wildsplat {
namespace {

using Rows3 = Eigen::Matrix<float, 3, 3, Eigen::RowMajor>;
using Rows4 = Eigen::Matrix<float, 4, 4, Eigen::RowMajor>;

constexpr float kMostSkew = 0.05f;  // of a rotation: far more than half precision causes
constexpr char kRemedy[] = " Check the model's weights, or export it at a higher precision.";

// From a photo's (u, v) to the network's pixels, whose centres lie at whole numbers.
Matrix3f to_canvas(const Box& box) {
  Matrix3f matrix;
  matrix << float(box.size.width), 0, float(box.left) - 0.5f, 0, float(box.size.height),
      float(box.top) - 0.5f, 0, 0, 1;
  return matrix;
}

Pinhole camera_from(const Rows4& pose, const Rows3& intrinsics, const Box& box) {
  if (!(intrinsics(0, 0) > 0 && intrinsics(1, 1) > 0 && intrinsics(2, 2) == 1)) {
    throw Error(
        "The geometry engine's 'intrinsics' are not a pinhole's with positive focal "
        "lengths.",
        kRemedy);
  }
  const Matrix3f rough = pose.topLeftCorner<3, 3>();
  const Matrix3f rotation = Eigen::Quaternionf(rough).normalized().toRotationMatrix();
  if (!((rough - rotation).norm() < kMostSkew))
    throw Error("The geometry engine's 'world_to_camera' is not a rigid motion.", kRemedy);
  return {to_canvas(box).inverse() * intrinsics, rotation,
          -rotation.transpose() * pose.topRightCorner<3, 1>()};
}

Array<float> shaped_output(const Tensors& outputs, const char* engine, const std::string& name,
                           const Shape& shape) {
  const Array<float> array = outputs.get(name);
  const auto fits = [](int64_t have, int64_t want) { return want < 0 ? have > 0 : have == want; };
  if (!std::ranges::equal(array.shape(), shape, fits)) {
    throw Error("The ", engine, " engine's '", name, "' has shape ", shape_text(array.shape()),
                ", not ", shape_text(shape), ". Export the model again.");
  }
  return array;
}

void check_finite(const Array<float>& array, const char* engine, const std::string& name) {
  if ((Eigen::ArrayXf::Map(array.data(), array.size()) * 0).sum() != 0)
    throw Error("The ", engine, " engine's '", name, "' is not finite.", kRemedy);
}

}  // namespace

Array<float> checked_output(const Tensors& outputs, const char* engine, const std::string& name,
                            const Shape& shape) {
  const Array<float> array = shaped_output(outputs, engine, name, shape);
  check_finite(array, engine, name);
  return array;
}

void Prediction::accept(const Workshop& shop, Tensors found) {
  outputs = std::move(found);
  const int64_t count = int64_t(canvases.size());
  const auto check = [&](const char* name, Shape each) {
    each.insert(each.begin(), count);
    const Array<float> array = shaped_output(outputs, "geometry", name, each);
    shop.for_each(count, [&](int i) { check_finite(array.slice(i), "geometry", name); });
    return array;
  };
  const auto [width, height] = framing.canvas;
  const Array<float> motions = check("world_to_camera", {4, 4});
  const Array<float> intrinsics = check("intrinsics", {3, 3});
  const Array<float> depth = check("depth", {height, width});
  deepest = Eigen::ArrayXf::Map(depth.data(), depth.size()).maxCoeff();
  if (deepest <= 0) throw Error("The geometry engine's 'depth' is nowhere positive.", kRemedy);
  check("confidence", {height, width});
  if (has_gaussians()) {
    check("means", {height, width, 3});
    check("quats", {height, width, 4});
    check("scales", {height, width, 3});
    check("opacities", {height, width});
    if (outputs.contains("merge_logits")) check("merge_logits", {height, width});
    outputs.contains("content") ? check("content", {-1, -1, -1, -1})
                                : check("sh", {height, width, -1, 3});
  }
  cameras.clear();
  for (int64_t i = 0; i < count; ++i) {
    cameras.push_back(camera_from(Rows4::Map(&motions[16 * i]), Rows3::Map(&intrinsics[9 * i]),
                                  framing.boxes[i]));
  }
}

Prediction prepare_prediction(const Workshop& shop, const std::vector<Photo>& photos) {
  std::vector<Size> sizes;
  for (const Photo& photo : photos) sizes.push_back(photo_size(photo));
  Prediction prediction;
  prediction.framing = frame_photos(sizes, double(shop.model.one_pass()->area));
  const Framing& framing = prediction.framing;
  prediction.canvases.resize(photos.size());
  shop.for_each(photos.size(), [&](int i) {
    prediction.canvases[i] = framed(photos[i], framing.boxes[i], framing.canvas);
  });
  return prediction;
}

Tensors image_inputs(const Workshop& shop, const Prediction& prediction) {
  const auto [width, height] = prediction.framing.canvas;
  Array<float> images = bulk_array({int64_t(prediction.canvases.size()), 3, height, width});
  shop.for_each(prediction.canvases.size(), [&](int i) {
    std::ranges::copy(planar(prediction.canvases[i]), images.slice(i).begin());
  });
  return {{"images", images}};
}

Tensors camera_inputs(const Prediction& prediction, const Views& views) {
  const int64_t count = int64_t(views.size());
  Array<float> poses({count, 4, 4}), intrinsics({count, 3, 3});
  for (int64_t i = 0; i < count; ++i) {
    const Pinhole& camera = views[i].camera;
    Rows4::Map(&poses[16 * i]) << camera.rotation, -camera.rotation * camera.centre, 0, 0, 0, 1;
    Rows3::Map(&intrinsics[9 * i]) = to_canvas(prediction.framing.boxes[i]) * camera.intrinsics;
  }
  return {{"given_world_to_camera", poses}, {"given_intrinsics", intrinsics}};
}

}  // namespace wildsplat
