#include "building/fusion.h"

#include <span>

#include "building/cells.h"
#include "image/bands.h"

namespace wildsplat {
namespace {

constexpr float kOutlierColour = 0.15f;
constexpr float kDepthDoubt = 0.01f;  // the disagreement in depth that halves a witness's weight
constexpr float kSamePixel = 0.002f;  // of a picture
constexpr size_t kMostWitnesses = 6;
// Renderers fatten every outline, so a vote that leans towards sky gives the truest skyline.
constexpr float kMostSky = 0.15f, kSkyMajority = 0.5f;

// Renderers sort by centre, so where opaque Gaussians overlap, the nearest wins and a slanted
// surface's picture slides by most of a pixel. So the detail is translucent, on an opaque backing.
// Fine detail overlaps more in a picture, so it is fainter still.
constexpr float kFineOpacity = 0.28f, kCoarseOpacity = 0.5f, kBareOpacity = 0.55f;
constexpr int kBlock = 4;                                  // pixels a side of a backing surfel
constexpr float kBackingGaps[] = {0.018f, 0.008f, 0.04f};  // relative depths to try
constexpr float kBackingOverlap = 1.15f;
constexpr float kBackingClearance = 5;  // pixels from any skyline

constexpr float kUnseenContrast = 0.015f, kGuessWorth = 0.03f;
// Renderers add a fixed blur, which makes a small Gaussian cover more for its size than a large
// one.
constexpr float kWholeOpacity = 1.4f;

// A view that sees a cell.
struct Witness {
  int view;
  const Projection* project;
  Sight sight;
  Vector3f colour;
  float weight;
};

// Lowers the weight of those whose colour the others dispute, and keeps the heaviest.
void settle(std::vector<Witness>& witnesses) {
  if (witnesses.size() == 1) return;
  const auto likeness = [](const Witness& a, const Witness& b) {
    return 1 / (1 + (a.colour - b.colour).squaredNorm() / (kOutlierColour * kOutlierColour));
  };
  const Witness typical = std::ranges::max(witnesses, {}, [&](const Witness& a) {
    float support = 0;
    for (const Witness& b : witnesses) support += std::sqrt(b.weight) * likeness(a, b);
    return support;
  });
  for (Witness& witness : witnesses) witness.weight *= likeness(witness, typical);
  std::ranges::sort(witnesses, std::greater(), &Witness::weight);
  witnesses.resize(std::min(witnesses.size(), kMostWitnesses));
}

// Surfels that have no shape yet, and what `lift` needs to give each one.
struct Unlifted {
  Surfels surfels;
  std::vector<std::array<float, 5>> pixels;
  std::vector<float> widths;

  void reserve(size_t count) {
    surfels.reserve(count);
    pixels.reserve(count);
    widths.reserve(count);
  }
};

// Each makes one part of a view's surfels.
class ViewFuser {
 public:
  ViewFuser(const Views& views, const std::vector<Cells>& cells, int index)
      : views_(views), cells_(cells), index_(index), view_(views[index]), own_(cells[index]) {
    projections_.emplace_back(index, view_.camera.from(view_.camera));
    for (const int j : view_.neighbours)
      projections_.emplace_back(j, views[j].camera.from(view_.camera));
  }

  // Also marks in `backed` where there is backing.
  Unlifted backing(Map& backed, int64_t band) && {
    made_.reserve(backed.size() / kBands);
    for_each_in_band(size_of(backed), band,
                     [&](int i, float u, float v) { backed[i] = add_backing(u, v); });
    return std::move(made_);
  }

  Unlifted detail(const Map& backed, int64_t band) && {
    made_.reserve(view_.size.area() / kBands);
    const float opacity = std::lerp(kFineOpacity, kCoarseOpacity, own_.coarseness);
    for_each_in_band(own_.size, band, [&](int cell, float u, float v) {
      if (!claim(cell, {u, v, view_.inverse_depth[cell]})) return;
      const float cover = Bilinear(size_of(backed), u, v)(backed.data());
      const Surfel surfel = claimed(cell, u, v, std::lerp(kBareOpacity, opacity, cover));
      const int x = cell % own_.size.width * 2, y = cell / own_.size.width * 2;
      if (is_plain(cell, y * view_.size.width + x, u, v)) return add_whole(cell, u, v, surfel);
      for (int k = 0; k < 4; ++k) add_pixel(cell, x + k % 2, y + k / 2, surfel);
    });
    return std::move(made_);
  }

 private:
  // Gathers the cell's witnesses. False if it is dropped, or another view has the better claim.
  bool claim(int cell, const Sight& here) {
    if (own_.trust[cell] == 0) return false;
    // Views of the ground differ so much in sharpness that a blend would only blur the best.
    const float power = own_.on_apron[cell] ? 2 : 0.7f;
    witnesses_.clear();
    near_sky_ = false;
    for (const auto& [j, project] : projections_) {
      const Sight there = project(here);
      if (!there.inside()) continue;
      const Cells& theirs = cells_[j];
      const Bilinear at(theirs.size, there.u, there.v);
      const float solid = at.least(theirs.solid.data());
      near_sky_ |= solid < 1;
      const float gap = at(views_[j].inverse_depth.data()) / there.inverse_depth - 1;
      if (j != index_) {
        if (std::abs(gap) > kSameSurface || solid == 0) continue;
        // Photos from one spot with one lens tie, and the first wins. Elsewhere both keep a seam.
        const bool twin = std::abs(there.u - here.u) + std::abs(there.v - here.v) < kSamePixel &&
                          project.shift.norm() * here.inverse_depth < kSamePixel;
        const float merit = twin && j < index_ ? 1.5f * at.most(theirs.merit.data())
                                               : at.least(theirs.merit.data());
        if (merit * (twin && j > index_ ? 0.6f : 0.99f) > own_.merit[cell]) return false;
      }
      witnesses_.push_back({j, &project, there, Vector3f::Zero(),
                            1 / (1 + gap * gap / (kDepthDoubt * kDepthDoubt))});
    }
    // Most cells are lost to another view, so nothing more is read until here.
    for (Witness& witness : witnesses_) {
      const Cells& theirs = cells_[witness.view];
      const Bilinear at(theirs.size, witness.sight.u, witness.sight.v);
      const float trust = at(theirs.trust.data());
      witness.weight *=
          std::pow(at(theirs.merit.data()), power) * std::sqrt(trust * std::sqrt(trust));
      witness.colour = theirs.colour(at);
    }
    std::erase_if(witnesses_, [](const Witness& witness) { return !(witness.weight > 0); });
    if (witnesses_.empty()) return false;
    settle(witnesses_);
    return true;
  }

  Taps taps() const {
    Taps result;
    const size_t count = std::min(result.size(), witnesses_.size());
    float total = 0;
    for (size_t k = 0; k < count; ++k) total += witnesses_[k].weight;
    for (size_t k = 0; k < count; ++k) {
      const auto& [view, project, sight, colour, weight] = witnesses_[k];
      const int sheet = sheet_of(view, views_[view].layer_at(sight.u, sight.v));
      result[k] = Tap::at(sheet, sight.u, sight.v, weight / total);
    }
    return result;
  }

  // A surfel of the claimed cell, as yet without its colour and shape.
  Surfel claimed(int cell, float u, float v, float opacity) const {
    Surfel surfel{Vector3f::Zero(), taps(), opacity};
    float total = 0, own = 0, dispute = 0;
    for (const Witness& witness : witnesses_) {
      total += witness.weight;
      own += witness.weight * float(witness.view == index_);
      dispute += (witness.colour - witnesses_[0].colour).norm() / float(witnesses_.size());
    }
    const float slope =
        Eigen::Vector2f(own_.slopes[cell], own_.slopes[own_.size.area() + cell]).norm();
    Cues& cues = surfel.cues;
    cues.set(kIsSurface, 1);
    cues.set(kIsGround, view_.layer_at(u, v) == kGround);
    // `finish` learnt to doubt what stereo left unconfirmed. A network's depth needs no second
    // view.
    const float given = float(view_.certainty.empty());
    cues.set(kConfidence, std::max(given, view_.confidence[cell]));
    cues.set(kConfidenceNearby, std::sqrt(std::max(given, own_.confidence_nearby[cell])));
    cues.set(kCertainty, std::max(0.8f * given, view_.certainty_at(u, v)));
    cues.set(kPresence, view_.presence[view_.size.index(u, v)]);
    cues.set(kWitnesses, std::max(0.5f * given, 1 - 1 / float(witnesses_.size())));
    cues.set(kDispute, 4 * dispute);
    cues.set(kOwnShare, own / total);
    cues.set(kSkyNearness, 1 / (1 + own_.clearance[cell] / 6));
    cues.set(kSlant, 1 - 2 / (2 + slope * view_.focal() / view_.inverse_depth[cell]));
    const float balance = own_.balance[cell] + given;
    cues.set(kBalance, balance / (1 + std::abs(balance)));
    cues.set(kFeather, feather(u, v));
    return surfel;
  }

  // The witnesses' mean of one of their images, at a point in the claimed cell.
  Vector3f blend(Colours Cells::* image, const Sight& here) const {
    Vector3f colour = Vector3f::Zero();
    float total = 0;
    for (const Witness& witness : witnesses_) {
      const Sight there = (*witness.project)(here);
      const bool sky = views_[witness.view].layer_at(there.u, there.v) == kSky;
      const float weight = witness.weight * (sky ? 1e-3f : 1);
      colour += weight * (cells_[witness.view].*image)(there.u, there.v);
      total += weight;
    }
    return colour / total;
  }

  // How far the views see sky at a point, the sharpest counting most.
  float sky_share(const Sight& here) const {
    float sky = 0, total = 0;
    for (const auto& [j, project] : projections_) {
      const Sight there = project(here);
      if (!there.inside()) continue;
      const View& other = views_[j];
      const float share = Bilinear(other.size, there.u, there.v)(cells_[j].sky.data());
      const int cell = cells_[j].size.index(there.u, there.v);
      if (cells_[j].squeezed[cell] > 0) continue;
      const float theirs = other.inverse_depth[cell];
      if (share == 0 && std::abs(theirs / there.inverse_depth - 1) > kSameSurface) continue;
      const float weight = other.focal() * there.inverse_depth;
      sky += weight * float(share > kMostSky);
      total += weight;
    }
    return total > 0 ? sky / total : 0;
  }

  bool add_backing(float u, float v) {
    const int cell = own_.size.index(u, v);
    const Bilinear at(own_.size, u, v);
    const Sight surface{u, v, at(view_.inverse_depth.data())};
    if (own_.on_apron[cell]) return true;
    if (at.least(own_.trust.data()) == 0 || !claim(cell, surface)) return false;
    for (const float gap : kBackingGaps) {
      const Sight here{u, v, at.least(view_.inverse_depth.data()) / (1 + gap)};
      if (sticks_out(here)) continue;
      Surfel surfel = claimed(cell, u, v, kOpaque);
      surfel.colour = blend(&Cells::colour, surface);
      surfel.cues.set(kIsBacking, 1);
      add(cell, here, surfel, kBackingOverlap * kBlock);
      return true;
    }
    return false;
  }

  // Whether backing at this point would show past a skyline, or in front of what a view sees.
  bool sticks_out(const Sight& here) const {
    return std::ranges::any_of(projections_, [&](const auto& entry) {
      const auto& [j, project] = entry;
      const Sight there = project(here);
      if (!there.inside()) return false;
      const Bilinear at(cells_[j].size, there.u, there.v);
      const float zoom =
          views_[j].focal() * there.inverse_depth / (view_.focal() * here.inverse_depth);
      return at(cells_[j].clearance.data()) < kBackingClearance * zoom ||
             at.most(views_[j].inverse_depth.data()) * (1 + kSameSurface) < there.inverse_depth;
    });
  }

  void add_pixel(int cell, int x, int y, Surfel surfel) {
    const Layer layer = Layer(view_.layers[y * view_.size.width + x]);
    if (layer == kSky) return;
    const float u = view_.size.u(x), v = view_.size.v(y);
    const float* depths = view_.inverse_depth.data();
    const Bilinear at(own_.size, u, v);
    // Interpolating across a depth edge would leave pixels floating between the two surfaces.
    const bool edge = layer != kGround && at.most(depths) > at.least(depths) * (1 + kSameSurface);
    const int pixel = y * view_.size.width + x;
    surfel.cues.set(kOnEdge, edge);
    surfel.cues.set(kSkyAround, 2 * own_.sky[pixel]);
    add_detail(cell, {u, v, edge ? depths[cell] : at(depths)}, surfel, 1, own_.crisp[pixel],
               photo_colour(pixel));
  }

  // Whether a surfel for each of the cell's pixels would show no more than one for them all. Detail
  // at a doubtful depth is worth little, since other cameras see it out of place.
  bool is_plain(int cell, int first_pixel, float u, float v) const {
    if (view_.certainty.empty() || own_.clearance[cell] <= 2) return false;
    const int below = first_pixel + view_.size.width;
    Eigen::Matrix<float, 3, 4> colours;
    colours << own_.crisp[first_pixel], own_.crisp[first_pixel + 1], own_.crisp[below],
        own_.crisp[below + 1];
    const float contrast = (colours.rowwise().maxCoeff() - colours.rowwise().minCoeff()).mean();
    const float worth = kGuessWorth +
                        std::max(view_.confidence[cell], 4 * own_.confidence_nearby[cell]) +
                        std::max(0.f, view_.certainty_at(u, v) - 0.5f);
    return contrast * std::min(worth, 1.f) < kUnseenContrast;
  }

  void add_whole(int cell, float u, float v, Surfel surfel) {
    surfel.opacity *= kWholeOpacity;
    add_detail(cell, {u, v, view_.inverse_depth[cell]}, surfel, 2, own_.crisp(u, v),
               colour_at(view_.image, u, v));
  }

  // `crisp` and `photo` are the view's own colours there.
  void add_detail(int cell, const Sight& here, Surfel& surfel, float width, const Vector3f& crisp,
                  const Vector3f& photo) {
    const float vote = near_sky_ ? sky_share(here) : 0;
    if (vote > kSkyMajority) return;
    surfel.colour = blend(&Cells::crisp, here);
    surfel.cues.set(kSkyVote, 2 * vote);
    surfel.cues.set(kToOwnColour, crisp - surfel.colour);
    surfel.cues.set(kToSharper, photo - own_.colour(here.u, here.v));
    add(cell, here, surfel, width);
  }

  Vector3f photo_colour(int pixel) const {
    const int area = view_.size.area();
    return {view_.image[pixel], view_.image[area + pixel], view_.image[2 * area + pixel]};
  }

  // `width` is in pixels.
  void add(int cell, const Sight& here, const Surfel& surfel, float width) {
    made_.widths.push_back(width);
    made_.surfels.push_back(surfel);
    made_.surfels.back().cues.set(kToSurroundings,
                                  own_.surroundings(here.u, here.v) - surfel.colour);
    made_.pixels.push_back({here.u * float(view_.size.width), here.v * float(view_.size.height),
                            here.inverse_depth, own_.slopes[cell],
                            own_.slopes[own_.size.area() + cell]});
  }

  const Views& views_;
  const std::vector<Cells>& cells_;
  const int index_;
  const View& view_;
  const Cells& own_;
  std::vector<std::pair<int, Projection>> projections_;  // to this view, then to its neighbours
  std::vector<Witness> witnesses_;                       // of the claimed cell
  bool near_sky_ = false;                                // whether any view has sky by it
  Unlifted made_;
};

// Gives the parts of one view their shapes, in one call of the engine.
void lift(const Workshop& shop, const View& view, std::span<Unlifted> parts) {
  std::vector<int64_t> starts = {0};
  for (const Unlifted& part : parts) starts.push_back(starts.back() + std::ssize(part.pixels));
  if (starts.back() == 0) return;
  const int64_t step = shop.rows_per_call(1);  // a GPU replays its work for sizes that it has met
  const int64_t count = (starts.back() + step - 1) / step * step;
  Array<float> pixels({5, count}), unproject({3, 4});
  auto table = Eigen::MatrixXf::Map(pixels.data(), count, 5);
  table.bottomRows(count - starts.back()).setOnes();
  for (size_t k = 0; k < parts.size(); ++k) {
    const int64_t size = starts[k + 1] - starts[k];
    if (size == 0) continue;
    table.middleRows(starts[k], size) =
        Eigen::MatrixXf::Map(parts[k].pixels[0].data(), 5, size).transpose();
  }
  const Vector3f per_pixel(1.f / view.size.width, 1.f / view.size.height, 1);
  Eigen::Matrix<float, 3, 4, Eigen::RowMajor>::Map(unproject.data())
      << view.camera.to_world * per_pixel.asDiagonal(),
      view.camera.centre;
  const Array<float> shapes =
      shop.run("lift", {{"pixels", pixels}, {"unproject", unproject}}).get("surfels");
  parallel_for(std::ssize(parts), shop.threads, [&](int64_t k) {
    Unlifted& part = parts[k];
    for (int64_t i = 0; i < std::ssize(part.surfels); ++i) {
      for (int c = 0; c < 9; ++c)
        part.surfels[i].shape(c) = shapes[c * count + starts[k] + i] * (c < 3 ? 1 : part.widths[i]);
    }
  });
}

void drop_wide_beside_cameras(const Views& views, int index, Surfels& surfels) {
  std::erase_if(surfels, [&](const Surfel& surfel) {
    const float reach = surfel.shape.rightCols<2>().squaredNorm() / (kWidestNearby * kWidestNearby);
    const auto beside = [&](int j) {
      return (views[j].camera.centre - surfel.shape.col(0)).squaredNorm() < reach;
    };
    return beside(index) || std::ranges::any_of(views[index].neighbours, beside);
  });
}

// Sets `results` to the backing's bands, and then the detail's. Some views keep far more cells than
// others, so idle threads join in.
void fuse_view(const Workshop& shop, const Views& views, const std::vector<Cells>& cells, int index,
               std::span<Surfels> results) {
  std::array<Unlifted, 2 * kBands> parts;
  Map backed((views[index].size / kBlock).shape());
  parallel_for(kBands, shop.threads, [&](int64_t band) {
    parts[band] = ViewFuser(views, cells, index).backing(backed, band);
  });
  parallel_for(kBands, shop.threads, [&](int64_t band) {
    parts[kBands + band] = ViewFuser(views, cells, index).detail(backed, band);
  });
  lift(shop, views[index], parts);
  parallel_for(std::ssize(parts), shop.threads, [&](int64_t k) {
    results[k] = std::move(parts[k].surfels);
    drop_wide_beside_cameras(views, index, results[k]);
  });
}

}  // namespace

Surfels fuse(const Workshop& shop, const Views& views, const std::optional<Plane>& apron) {
  const std::vector<Cells> cells = rate_cells(shop.step(0, 2), views, apron);
  std::vector<Surfels> parts(views.size() * 2 * kBands);
  shop.step(1, 2).for_each(views.size(), [&](int i) {
    fuse_view(shop, views, cells, i, std::span(parts).subspan(i * 2 * kBands, 2 * kBands));
  });
  return joined(shop, std::move(parts));
}

}  // namespace wildsplat
