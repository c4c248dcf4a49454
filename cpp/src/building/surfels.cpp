#include "building/surfels.h"

#include <cstring>
#include <span>

#include "building/merged.h"

namespace wildsplat {
namespace {

constexpr size_t kSurfelsPerCall = 16384;  // so that an engine's temporaries stay in cache

constexpr int64_t kBackdropShare = 5, kLeastBackdrop = 350;  // a fifth, and enough to stay closed

// One field of each surfel as a column, which is how the engines take them.
template <typename Field>
Array<float> columns(std::span<const Surfel> surfels, Field Surfel::* field) {
  const int64_t count = int64_t(surfels.size());
  Array<float> table({Field::SizeAtCompileTime, count});
  for (int64_t i = 0; i < count; ++i) {
    for (int k = 0; k < Field::SizeAtCompileTime; ++k)
      table[k * count + i] = (surfels[i].*field)(k);
  }
  return table;
}

Surfels merge_to_budget(const Workshop& shop, Surfels surfels, int64_t budget,
                        const Vector3f& centre, float distance) {
  if (int64_t(surfels.size()) <= budget) return surfels;
  std::vector<Site> sites;
  for (const Surfel& surfel : surfels) {
    // A surface and its backing stay apart, as do the parts of the backdrop.
    const int sheet = surfel.taps[0].sheet;
    sites.push_back(
        {surfel.shape.col(0), sheet <= kApronSheet ? sheet : surfel.opacity == kOpaque});
  }
  return merged(shop, surfels, voxels_within(sites, budget, centre, distance));
}

}  // namespace

Surfels merged(const Workshop& shop, const Surfels& surfels, const Voxels& voxels) {
  const size_t count = voxels.leaders.size();

  // Each call of the engine takes a run of whole voxels.
  std::vector<std::vector<int64_t>> members((count + kSurfelsPerCall - 1) / kSurfelsPerCall);
  for (int64_t i = 0; i < voxels.of_site.size(); ++i) {
    members[voxels.of_site[i] / kSurfelsPerCall].push_back(i);
  }
  Surfels merged(count);
  shop.for_each(members.size(), [&](int call) {
    const int64_t first = call * kSurfelsPerCall, size = std::min(kSurfelsPerCall, count - first);
    Surfels batch;
    Array<int64_t> indices({int64_t(members[call].size())}), leaders({size});
    for (const int64_t i : members[call]) {
      const int64_t voxel = voxels.of_site[i], place = int64_t(batch.size());
      indices[place] = voxel - first;
      if (voxels.leaders[voxel] == i) leaders[voxel - first] = place;
      batch.push_back(surfels[i]);
    }
    const Tensors result = shop.run("merge", {{"surfels", columns(batch, &Surfel::shape)},
                                              {"colours", columns(batch, &Surfel::colour)},
                                              {"voxels", indices},
                                              {"leaders", leaders}});
    const Array<float> shapes = result.get("merged"), colours = result.get("merged_colours");
    for (int64_t i = 0; i < size; ++i) {
      Surfel& surfel = merged[first + i] = batch[leaders[i]];
      for (int k = 0; k < 9; ++k) surfel.shape(k) = shapes[k * size + i];
      for (int k = 0; k < 3; ++k) surfel.colour(k) = colours[k * size + i];
    }
  });
  return merged;
}

Surfels joined(const Workshop& shop, std::vector<Surfels> parts) {
  constexpr size_t kRoom = 1 << 18;  // costs nothing while it is untouched
  std::vector<size_t> starts = {0};
  for (const Surfels& part : parts) starts.push_back(starts.back() + part.size());
  Surfels all;
  all.reserve(starts.back() + kRoom);
  all.resize(starts.back());
  shop.for_each(parts.size(), [&](int i) {
    std::ranges::uninitialized_copy(std::exchange(parts[i], {}), std::span(all).subspan(starts[i]));
  });
  return all;
}

Surfels backdrop_within(const Workshop& shop, Surfels backdrop, int64_t surfaces, int64_t budget,
                        const Layout& layout) {
  const int64_t spare = std::max({budget - surfaces, budget / kBackdropShare, kLeastBackdrop});
  return merge_to_budget(shop, std::move(backdrop), spare, layout.centre, layout.distance);
}

Surfels within_budget(const Workshop& shop, Surfels surfaces, Surfels backdrop, int64_t budget,
                      const Layout& layout) {
  backdrop = backdrop_within(shop.step(0, 2), std::move(backdrop), int64_t(surfaces.size()), budget,
                             layout);
  surfaces = merge_to_budget(shop.step(1, 2), std::move(surfaces),
                             budget - int64_t(backdrop.size()), layout.centre, layout.distance);
  append(surfaces, backdrop);
  return surfaces;
}

void keep_clear_of_cameras(const Workshop& shop, Surfels& surfels, const Views& views) {
  shop.for_runs(int64_t(surfels.size()), kSurfelsPerCall, [&](int64_t first, int64_t end) {
    for (Surfel& surfel : std::span(surfels).subspan(first, end - first)) {
      if (surfel.taps[0].sheet < kApronSheet) continue;
      float room = std::numeric_limits<float>::max();
      for (const View& view : views)
        room = std::min(room, (view.camera.centre - surfel.shape.col(0)).squaredNorm());
      const float widest = kSealingOverlap * kWidestNearby * std::sqrt(room);
      for (const int span : {1, 2}) {
        const float width = surfel.shape.col(span).norm();
        if (width > widest) surfel.shape.col(span) *= widest / width;
      }
    }
  });
}

Gaussians to_gaussians(const Workshop& shop, const Surfels& surfels) {
  const int64_t count = int64_t(surfels.size());
  Gaussians gaussians{bulk_array({count, 3}), bulk_array({count, 4}), bulk_array({count, 3}),
                      bulk_array({count}), bulk_array({count, 1, 3})};
  shop.for_runs(count, shop.rows_per_call(kSurfelsPerCall), [&](int64_t first, int64_t end) {
    const auto batch = std::span(surfels).subspan(first, end - first);
    const Tensors result = shop.run("splat", {{"surfels", columns(batch, &Surfel::shape)}});
    std::ranges::copy(result.get("means"), &gaussians.means[first * 3]);
    std::ranges::copy(result.get("quats"), &gaussians.quats[first * 4]);
    std::ranges::copy(result.get("scales"), &gaussians.scales[first * 3]);
    for (size_t i = 0; i < batch.size(); ++i) {
      gaussians.opacities[first + i] = batch[i].opacity;
      Eigen::Array3f::Map(&gaussians.sh[(first + i) * 3]) =
          (batch[i].colour.array().max(0.f).min(1.f) - 0.5f) / kShC0;
    }
  });
  return gaussians;
}

Array<uint16_t> sources_of(const Workshop& shop, const Surfels& surfels) {
  auto sources = bulk_array<uint16_t>({int64_t(surfels.size()), kSourcesPerGaussian, 4});
  shop.for_runs(sources.dim(0), kSurfelsPerCall, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i)
      std::memcpy(&sources[i * kSourcesPerGaussian * 4], &surfels[i].taps, sizeof(Taps));
  });
  return sources;
}

}  // namespace wildsplat
