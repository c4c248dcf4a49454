// Looks up a view's points in its neighbours' surfaces, a batch at a time.
#pragma once

#include "one_pass/surfaces.h"

namespace wildsplat {

class Witnesses {
 public:
  static constexpr int kBatch = 64;
  template <typename T>
  using Lanes = std::array<T, kBatch>;

  struct Points {
    int count = 0;
    Lanes<float> u{}, v{}, inverse_depth{};
    Lanes<int> kinds{};

    void add(const Sight& point, uint8_t kind) {
      u[count] = point.u, v[count] = point.v, inverse_depth[count] = point.inverse_depth;
      kinds[count++] = kind;
    }
  };

  // The view itself confirms each point, with a gap of 0.
  struct Testimony {
    std::vector<Lanes<float>> gaps;  // relative depths of those that confirm a point, rising
    Lanes<int> confirmed;            // how many do
    Lanes<int> seen_through;         // how many see well past it

    float median_gap(int lane) const {
      return (gaps[confirmed[lane] / 2][lane] + gaps[(confirmed[lane] - 1) / 2][lane]) / 2;
    }
  };

  Witnesses(const Views& views, const std::vector<Surface>& surfaces, int index);

  // A neighbour confirms a point if it has a surface within `tolerance` of it. The answer lasts
  // until the next call.
  const Testimony& ask(const Points& points, float tolerance);

 private:
  const View& view_;
  std::vector<std::tuple<const View*, const Surface*, Projection>> others_;
  Testimony testimony_;
};

}  // namespace wildsplat
