#include "voxel_decoder/decode.h"

#include "building/finish.h"
#include "building/lining.h"
#include "building/merged.h"
#include "voxel_decoder/clues.h"
#include "wildsplat/reconstructor.h"

namespace wildsplat {
namespace {

constexpr int64_t kGaussiansPerCall = 4096;  // so that the heads' layers stay in cache
constexpr int64_t kMostVoxels = 1 << 20;     // that `voxel_unet` takes
constexpr int kMostSplits = 8;
constexpr int64_t kPlainBackdrop = 20'000;  // surfels that it has without any detail of the sky

// What the `voxel_tokens` engine gives.
struct TokenFeatures {
  Array<float> features;       // of all the views' tokens, a row each
  std::vector<int32_t> first;  // row of each view
  float voxel_size;            // its square is the mean number of surfels in a voxel
  int splits;
};

TokenFeatures token_features(const Workshop& shop, const Views& views) {
  std::vector<Tensors> found(views.size());
  shop.for_each(views.size(), [&](int i) {
    const Array<float>& tokens = views[i].tokens;
    const Shape rows{views[i].token_grid().area(), tokens.dim(2)};
    found[i] = shop.run("voxel_tokens", {{"tokens", tokens.reshaped(rows)}});
  });
  const Array<float> grid = found[0].get("grid");
  if (grid.size() != 2 || !(grid[0] >= 1 && grid[1] >= 1 && grid[1] <= kMostSplits))
    throw Error("The voxel decoder has no valid voxel size and splits. Export the model again.");
  TokenFeatures all{{}, {0}, grid[0], int(grid[1])};
  for (const Tensors& one : found)
    all.first.push_back(all.first.back() + int32_t(one.get("features").dim(0)));
  all.features = Array<float>({all.first.back(), found[0].get("features").dim(1)});
  float* next = all.features.data();
  for (const Tensors& one : found) next = std::ranges::copy(one.get("features"), next).out;
  return all;
}

// One surfel for each part of the grid, with the moments, mean cues and middle taps of its own.
Surfels merged_parts(const Workshop& shop, const Surfels& surfels, const VoxelGrid& grid) {
  const auto& [voxels, order, starts, owners] = grid;
  Voxels groups{Array<int64_t>({int64_t(surfels.size())}), {}};
  for (size_t part = 0; part < owners.size(); ++part) {
    for (int i = starts[part]; i < starts[part + 1]; ++i) groups.of_site[order[i]] = int64_t(part);
    groups.leaders.push_back(order[(starts[part] + starts[part + 1]) / 2]);
  }
  Surfels parts = merged(shop, surfels, groups);
  for (size_t part = 0; part < parts.size(); ++part) {
    const int count = starts[part + 1] - starts[part];
    if (count == 1) continue;
    std::array<int, kCues> sums{};
    for (int i = starts[part]; i < starts[part + 1]; ++i) {
      for (int k = 0; k < kCues; ++k) sums[k] += surfels[order[i]].cues[k];
    }
    for (int k = 0; k < kCues; ++k)
      parts[part].cues[k] = uint8_t(float(sums[k]) / float(count) + 0.5f);
  }
  return parts;
}

// Each voxel has the mean of its Gaussians' clues, and the tokens around the first one's pixel.
Tensors unet_inputs(const VoxelGrid& grid, const Surfels& parts, const Clues& clues,
                    const Views& views, const TokenFeatures& tokens) {
  const int64_t count = grid.voxels.dim(0);
  Array<uint8_t> means({count, kClues});
  Array<int32_t> taps({count, 4});
  Array<float> weights({count, 4});
  for (int64_t voxel = 0, g = 0; voxel < count; ++voxel) {
    const Tap tap = parts[g].taps[0];
    const int view = view_of(parts[g]);
    const auto [corner, right, down, across, along] =
        Bilinear(views[view].token_grid(), float(tap.u) / 65535, float(tap.v) / 65535);
    for (int k = 0; k < 4; ++k) {
      taps[4 * voxel + k] = tokens.first[view] + corner + k % 2 * right + k / 2 * down;
      weights[4 * voxel + k] = (k % 2 ? across : 1 - across) * (k / 2 ? along : 1 - along);
    }
    std::array<int, kClues> sums{};
    float members = 0;
    for (; g < std::ssize(grid.owners) && grid.owners[g] == voxel; ++g, ++members) {
      for (int k = 0; k < kClues; ++k) sums[k] += clues.values[g * kClues + k];
    }
    for (int k = 0; k < kClues; ++k)
      means[voxel * kClues + k] = uint8_t(float(sums[k]) / members + 0.5f);
  }
  Tensors inputs = voxel_tables(grid.voxels);
  inputs.insert({{"clues", means},
                 {"token_features", tokens.features},
                 {"taps", taps},
                 {"tap_weights", weights}});
  return inputs;
}

void run_heads(const Workshop& shop, const Array<float>& features, const Array<int32_t>& owners,
               const Clues& clues, Gaussians& gaussians) {
  const int64_t count = owners.size(), width = features.dim(1);
  const std::pair<std::string, Array<float>> fields[] = {
      {"means", gaussians.means},
      {"quats", gaussians.quats},
      {"scales", gaussians.scales},
      {"opacities", gaussians.opacities},
      {"sh", gaussians.sh.reshaped({gaussians.size(), 3})}};
  shop.for_runs(count, shop.rows_per_call(kGaussiansPerCall), [&](int64_t first, int64_t end) {
    Array<float> own({end - first, width});
    for (int64_t g = first; g < end; ++g)
      std::copy_n(&features[owners[g] * width], width, &own[(g - first) * width]);
    Tensors inputs{{"features", own},
                   {"clues", clues.values.slice(first, end)},
                   {"moves", clues.moves.slice(first, end)}};
    for (const auto& [name, field] : fields) inputs[name] = field.slice(first, end);
    const Tensors result = shop.run("voxel_heads", inputs);
    for (const auto& [name, field] : fields)
      std::ranges::copy(result.get("new_" + name), field.slice(first, end).begin());
  });
}

}  // namespace

Decoded decode_voxels(const Workshop& shop, Draft draft, int64_t budget) {
  auto& [surfaces, backdrop, lining, views, layout] = draft;
  const TokenFeatures tokens = token_features(shop.part(0, 0.02), views);
  const double per_surfel = 1 / double(tokens.voxel_size * tokens.voxel_size);
  const int64_t voxels =
      std::clamp(int64_t(per_surfel * double(surfaces.size())), int64_t(1), kMostVoxels);
  // The backdrop is thinned as the surfaces are, and then gives way to a tight budget.
  const int64_t thinned =
      std::max(kPlainBackdrop, int64_t(per_surfel * tokens.splits * double(backdrop.size())));
  backdrop = backdrop_within(shop.part(0.02, 0.04), std::move(backdrop), 0, thinned, layout);
  backdrop = backdrop_within(shop.part(0.04, 0.05), std::move(backdrop), voxels * tokens.splits,
                             budget, layout);
  add_lining(backdrop, lining, budget - voxels * tokens.splits);
  const int64_t spare = (budget - int64_t(backdrop.size())) / tokens.splits;
  const VoxelGrid grid = voxel_grid(surfaces, layout, std::min(voxels, spare), tokens.splits);
  Surfels parts = merged_parts(shop.part(0.15, 0.25), surfaces, grid);
  append(parts, backdrop);
  keep_clear_of_cameras(shop.part(0.25, 0.25), parts, views);

  Decoded decoded{to_gaussians(shop.part(0.25, 0.3), parts), sources_of(shop.part(0.3, 0.3), parts),
                  grid.voxels, Array<int32_t>({int64_t(grid.owners.size())})};
  std::ranges::copy(grid.owners, decoded.owners.begin());
  const Array<float> feedback = finish(shop.part(0.3, 0.5), decoded.gaussians, parts, views);
  const Clues clues =
      clues_for(shop.part(0.5, 0.8), decoded.gaussians, parts, surfaces, grid, views, feedback);
  const Array<float> features =
      shop.part(0.8, 0.9)
          .run_long("voxel_unet", unet_inputs(grid, parts, clues, views, tokens))
          .get("features");
  run_heads(shop.part(0.9, 1), features, decoded.owners, clues, decoded.gaussians);
  return decoded;
}

Decoded decode_draft(const Model& model, const Tensors& arrays, int threads) {
  return decode_voxels({model, resolve_threads(threads)}, unpacked(arrays),
                       ReconstructOptions().max_gaussians);
}

}  // namespace wildsplat
