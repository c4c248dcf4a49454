#include "voxel_decoder/draft.h"

namespace wildsplat {
namespace {

constexpr int64_t kSurfelBytes = sizeof(Surfel);

// Columns: a lens or the axes, a rotation, and a centre.
using Placement = Eigen::Matrix<float, 3, 7>;

std::string key(const std::string& name, int64_t view) { return name + std::to_string(view); }

void require(bool sound) {
  if (!sound) throw Error("The draft is damaged, or is from another version. Record it again.");
}

Array<uint8_t> bytes_of(const Surfels& surfels) {
  Array<uint8_t> bytes({int64_t(surfels.size()), kSurfelBytes});
  std::copy_n(reinterpret_cast<const uint8_t*>(surfels.data()), bytes.size(), bytes.data());
  return bytes;
}

Surfels surfels_of(const Array<uint8_t>& bytes) {
  require(bytes.shape().size() == 2 && bytes.dim(1) == kSurfelBytes);
  Surfels surfels(bytes.dim(0));
  std::ranges::copy(bytes, reinterpret_cast<uint8_t*>(surfels.data()));
  return surfels;
}

}  // namespace

Tensors packed(const Draft& draft) {
  const auto& [surfaces, backdrop, lining, views, layout] = draft;
  const int64_t count = int64_t(views.size());
  Array<float> cameras({count, 7, 3}), frame({13});
  Array<int32_t> inputs({count});
  Eigen::Matrix<float, 3, 4>::Map(frame.data()) << layout.axes, layout.centre;
  frame[12] = layout.distance;
  Tensors arrays{{"surfaces", bytes_of(surfaces)},
                 {"backdrop", bytes_of(backdrop)},
                 {"lining", bytes_of(lining)},
                 {"cameras", cameras},
                 {"inputs", inputs},
                 {"layout", frame}};
  for (int64_t i = 0; i < count; ++i) {
    const View& view = views[i];
    inputs[i] = view.input;
    Placement::Map(cameras.slice(i).data()) << view.camera.intrinsics, view.camera.rotation,
        view.camera.centre;
    arrays[key("image", i)] = view.image;
    arrays[key("presence", i)] = view.presence;
    arrays[key("tokens", i)] = view.tokens;
  }
  return arrays;
}

Draft unpacked(const Tensors& arrays) {
  Draft draft{surfels_of(arrays.get<uint8_t>("surfaces")),
              surfels_of(arrays.get<uint8_t>("backdrop")),
              surfels_of(arrays.get<uint8_t>("lining")),
              {},
              {}};
  const Array<float> cameras = arrays.get("cameras"), frame = arrays.get("layout");
  const int64_t count = cameras.size() / Placement::SizeAtCompileTime;
  require(!draft.surfaces.empty() && count > 0 && cameras.shape() == Shape{count, 7, 3} &&
          frame.size() == 13);
  draft.layout.axes = Matrix3f::Map(frame.data());
  draft.layout.centre = Vector3f::Map(&frame[9]);
  draft.layout.distance = frame[12];
  for (int64_t i = 0; i < count; ++i) {
    View& view = draft.views.emplace_back();
    const Placement camera = Placement::Map(cameras.slice(i).data());
    view.camera = {camera.leftCols<3>(), camera.middleCols<3>(3), camera.col(6)};
    view.image = arrays.get(key("image", i));
    view.presence = arrays.get(key("presence", i));
    view.tokens = arrays.get(key("tokens", i));
    require(view.presence.shape().size() == 2 && view.tokens.shape().size() == 3 &&
            !view.tokens.empty());
    view.size = size_of(view.presence);
    require(view.image.shape() == view.size.shape(3));
  }
  for (const Surfel& surfel : draft.surfaces)
    require(surfel.taps[0].sheet > kApronSheet && view_of(surfel) < count);
  return draft;
}

}  // namespace wildsplat
