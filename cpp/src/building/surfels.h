#pragma once

#include <array>

#include "core/bulk.h"
#include "depth/estimate.h"
#include "wildsplat/scene.h"

namespace wildsplat {

// A place on a sheet whose colour transform a surfel follows, as Content::sources stores it.
struct Tap {
  uint16_t sheet = 0, u = 0, v = 0, weight = 0;

  static Tap at(int sheet, float u, float v, float weight) {
    const auto fixed = [](float value) {
      return uint16_t(std::clamp(value, 0.f, 1.f) * 65535 + 0.5f);
    };
    return {uint16_t(sheet), fixed(u), fixed(v), fixed(weight)};
  }
};
using Taps = std::array<Tap, kSourcesPerGaussian>;

// The backdrop's sheets come first, then each view's ground and structure.
inline constexpr int kSkySheet = 0, kScenerySheet = 1, kApronSheet = 2;
inline int sheet_of(int view, Layer layer) { return 3 + 2 * view + (layer != kGround); }

inline constexpr float kOpaque = 0.98f;
// Surfels this much wider than their spacing let nothing show through.
inline constexpr float kSealingOverlap = 1.4f;

// Of a surfel's distance from a camera. Renderers smear a wider one across the whole picture when
// it lies beside the lens.
inline constexpr float kWidestNearby = 0.25f;

// What fusion learnt about a surfel, for the `finish` engine. Each runs from -1 to 1.
enum Cue {
  kIsSurface,  // 0 on the backdrop, which stays as it is
  kIsBacking,
  kIsGround,
  kConfidence,
  kConfidenceNearby,
  kCertainty,  // of the guess at its depth
  kPresence,
  kWitnesses,
  kDispute,  // how far their colours differ
  kOwnShare,
  kSkyVote,
  kSkyAround,
  kSkyNearness,
  kSlant,
  kOnEdge,
  kBalance,
  kFeather,
  // Three changes that could be made to its colour, in RGB.
  kToOwnColour,
  kToSharper = kToOwnColour + 3,
  kToSurroundings = kToSharper + 3,
  kCues = kToSurroundings + 3
};

struct Cues : std::array<uint8_t, kCues> {
  Cues() { fill(128); }
  void set(int cue, float value) {
    (*this)[cue] = uint8_t(128.5f + 127 * std::clamp(value, -1.f, 1.f));
  }
  void set(int first, const Vector3f& change) {
    for (int c = 0; c < 3; ++c) set(first + c, change[c]);
  }
};

// A small flat cell of a surface.
struct Surfel {
  Vector3f colour = Vector3f::Zero();
  Taps taps;
  float opacity = kOpaque;
  Matrix3f shape = Matrix3f::Zero();  // columns: its centre, and two vectors that span it
  Cues cues{};
};
using Surfels = std::vector<Surfel, BulkAllocator<Surfel>>;

inline void append(Surfels& surfels, const Surfels& more) {
  surfels.insert(surfels.end(), more.begin(), more.end());
}

// The parts in order, with room to append a backdrop.
Surfels joined(const Workshop& shop, std::vector<Surfels> parts);

// The backdrop, merged to its share of a `budget` that also holds this many `surfaces`.
Surfels backdrop_within(const Workshop& shop, Surfels backdrop, int64_t surfaces, int64_t budget,
                        const Layout& layout);

// Both sets together. Where they exceed `budget`, neighbours are merged in voxels that grow with
// their distance from the scene, and the backdrop gives way first.
Surfels within_budget(const Workshop& shop, Surfels surfaces, Surfels backdrop, int64_t budget,
                      const Layout& layout);

// Shrinks the surfels that merging made wide enough to fog the picture of a camera beside them.
void keep_clear_of_cameras(const Workshop& shop, Surfels& surfels, const Views& views);

Gaussians to_gaussians(const Workshop& shop, const Surfels& surfels);
Array<uint16_t> sources_of(const Workshop& shop, const Surfels& surfels);

}  // namespace wildsplat
