#include "depth/completion.h"

#include "depth/anchors.h"
#include "image/resample.h"

namespace wildsplat {
namespace {

// 1 on the ground, including where passers-by hide it.
Map ground_mask(const Workshop& shop, const View& view, Size size) {
  Map present = resized(view.classes.slice(kTransientClass), size);
  for (float& share : present) share = float(share < 0.2f);
  const Map ground = resized(view.classes.slice(kGroundClass), size).reshaped(size.shape(1));
  Map mask = shop.fill(ground, present).slice(0);
  for (float& share : mask) share = float(share > 0.5f);
  return mask;
}

// A GPU replays its work for sizes that it has met, and anchors with no weight change nothing.
void pad_anchors(Tensors& inputs) {
  constexpr int64_t kStep = 1024;
  for (const char* name : {"anchors", "anchor_tokens"}) {
    const Array<float> rows = inputs.get(name);
    Array<float> padded({(rows.dim(0) + kStep - 1) / kStep * kStep, rows.dim(1)});
    std::fill(std::ranges::copy(rows, padded.begin()).out, padded.end(), 0.f);
    inputs[name] = padded;
  }
}

}  // namespace

void complete(const Workshop& shop, Views& views, const std::vector<Evidence>& evidence,
              const std::optional<Plane>& ground) {
  const Anchors anchors(shop, views, evidence);
  parallel_for(int64_t(views.size()), shop.threads, [&](int64_t index) {
    View& view = views[index];
    const Evidence known = with_neighbours(views, evidence, int(index));
    Tensors inputs = anchors.seen_from(int(index), known);
    if (inputs.empty()) return;  // the last pass's surface stands
    if (shop.model.gpu()) pad_anchors(inputs);

    const Size size = size_of(known.weight);
    Map guess(size.shape(), 0);
    if (!view.guess.empty()) {
      for_each_pixel(size, [&](int i, float u, float v) {
        guess[i] = view.guess[size_of(view.guess).index(u, v)];
      });
    }
    inputs.insert({{"inverse_depth", known.inverse_depth},
                   {"weight", known.weight},
                   {"guess", guess},
                   {"ground", ground_mask(shop, view, size)},
                   {"floor", floor_map(view, ground, size)},
                   {"tokens", view.tokens}});
    const Tensors completed = shop.run("completion", inputs);
    view.inverse_depth = completed.get("dense");
    view.slopes = completed.get("slopes");
  });
}

}  // namespace wildsplat
