// The entry points that are compiled once per instruction set, and the plain data that they share.
// Kernels call no inline code from the standard library, since the linker could then hand their
// AVX copy of it to the rest of the program.
#pragma once

#include <cstdint>
#include <string>

#include "render/solid_math.h"
#include "wildsplat/depth_mode.h"

namespace wildsplat::cpu {

// Splats are sorted once for each square region of this many pixels a side.
constexpr int kRegion = 128;
// Sets of splats are bit masks, so lists are padded to whole words.
constexpr int kWord = 64;

struct SceneData {
  const float *means, *quats, *scales, *opacities, *sh;
  int64_t count;
  int bands;
};

struct Splat {
  splat::Footprint<float> footprint;
  splat::Vec3<float> color;
  struct {
    int16_t first_x, last_x, first_y, last_y;
  } pixels;
};

// The splats that touch a region are those in both its row's set and its column's. Unlike lists
// per tile, this takes the same memory however large the splats are.
struct Projected {
  Splat* splats;
  splat::Solid<float>* solids;       // null unless depth is solid
  uint64_t *row_sets, *column_sets;  // [rows or columns, words]
  int rows, columns;
  int64_t words;
};

// The splats of one region, nearest first.
struct Region {
  int left, top;
  int64_t count;
  const Splat* splats;
  const splat::Solid<float>* solids;
  const uint32_t* order;                               // indices into both
  const uint8_t *first_x, *last_x, *first_y, *last_y;  // in pixels from (left, top)
};

struct Planes {
  float *rgb, *depth, *alpha;
};

// A null plane reads as zeros.
struct ConstPlanes {
  const float *rgb, *depth, *alpha;
};

// kWord of the splats that a tile drew, and the set of them that each of its 64 blocks saw.
struct DrawnWord {
  uint32_t indices[kWord];
  uint64_t by_block[64];
};

// Room for one splat along the rays of the widest vector.
struct alignas(64) LayerRoom {
  float values[3 * 16];
};

// Each splat takes at least 1 / 255 of a pixel's light, so 2,345 finish it.
constexpr int64_t kMaxLayers = 16 * 2400;

// A thread's working memory for the solid depth of a region.
struct SolidRoom {
  DrawnWord* drawn;   // for all of its splats
  LayerRoom* layers;  // the same, up to kMaxLayers
};

// A SplatGradient<float> and then a SolidGradient<float>, padded to the widest vector.
constexpr int kSplatSums = sizeof(splat::SplatGradient<float>) / sizeof(float);
constexpr int kSolidSums = kSplatSums + sizeof(splat::SolidGradient<float>) / sizeof(float);
struct alignas(64) SplatSums {
  float values[16];
};

struct SceneGradients {
  float *means, *quats, *scales, *opacities, *sh;
};

struct Kernels {
  void (*project)(const splat::View&, const SceneData&, int64_t first_word, int64_t end_word,
                  const Projected&);
  // One for each DepthMode.
  void (*blend[3])(const splat::View&, const Region&, const float* background, const SolidRoom&,
                   const Planes& frame);
  // Adds to one SplatSums for each of the region's splats.
  void (*blend_backward)(const splat::View&, const Region&, const ConstPlanes& frame,
                         const ConstPlanes& gradient, SplatSums*);
  // The same for the gradient of solid depth, which blend_backward must not be given.
  void (*solid_backward)(const splat::View&, const Region&, const ConstPlanes& frame,
                         const float* d_depth, SplatSums*);
  // Each Gaussian has `stride` sums, which is kSplatSums or kSolidSums.
  void (*project_backward)(const splat::View&, const SceneData&, int64_t first_word,
                           int64_t end_word, const float* sums, int stride, const SceneGradients&,
                           splat::ViewGradient<double>&);
  // Adds a Credit to the sums of each of the region's splats whose index is under `judged`.
  void (*credit)(const splat::View&, const Region&, int64_t judged, const float* brightness,
                 const float* weight, SplatSums*);
};

namespace baseline {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}

// The fastest for an empty name.
const Kernels& find_kernels(const std::string& instruction_set);

}  // namespace wildsplat::cpu
