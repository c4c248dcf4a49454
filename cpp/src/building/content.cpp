#include "building/content.h"

#include <map>

#include "appearance/patches.h"
#include "building/dome.h"

namespace wildsplat {

Content describe_content(const Workshop& shop, const Views& views, const Layout& layout,
                         const std::optional<Apron>& apron) {
  std::vector<std::vector<Patch>> described(views.size());
  shop.for_each(views.size(), [&](int i) { described[i] = describe(shop, views[i]); });

  // By sheet and cell. The patches that several views put in a cell of the backdrop are averaged.
  std::map<std::pair<int, int>, Patch> placed;
  const auto place = [&](int sheet, int cell, const Patch& patch) {
    if (cell < 0) return;
    const auto [slot, added] = placed.try_emplace({sheet, cell}, patch);
    if (added) return;
    Patch& mean = slot->second;
    const float share = patch.coverage / (mean.coverage += patch.coverage);
    mean.moments += share * (patch.moments - mean.moments);
    mean.standing += share * (patch.standing - mean.standing);
    mean.token += share * (patch.token - mean.token);
  };
  Content content;
  content.sheets = Array<int32_t>({sheet_of(int(views.size()), kGround), 2}, kCanvasSheet.width);
  for (int index = 0; index < int(views.size()); ++index) {
    const View& view = views[index];
    const Size grid = view.token_grid();
    for (const Layer layer : {kGround, kStructure}) {
      content.sheets[2 * sheet_of(index, layer)] = grid.height;
      content.sheets[2 * sheet_of(index, layer) + 1] = grid.width;
    }
    for (const Patch& patch : described[index]) {
      const Vector3f ray =
          view.camera.ray(grid.u(patch.cell % grid.width), grid.v(patch.cell / grid.width));
      if (patch.layer != kSky) place(sheet_of(index, patch.layer), patch.cell, patch);
      if (patch.layer != kGround)
        place(patch.layer == kSky ? kSkySheet : kScenerySheet, dome_cell(layout, ray), patch);
      if (patch.layer == kGround && apron)
        place(kApronSheet, apron->cell(view.camera.centre, ray), patch);
    }
  }

  std::vector<Patch> patches;
  content.cells = Array<int32_t>({int64_t(placed.size()), 2});
  for (auto& [where, patch] : placed) {
    content.cells[2 * patches.size()] = where.first;
    content.cells[2 * patches.size() + 1] = where.second;
    patch.coverage = std::min(patch.coverage, 1.f);
    patch.standing[kOnBackdrop] = float(where.first <= kApronSheet);
    patches.push_back(std::move(patch));
  }
  content.patches = packed(patches);
  return content;
}

}  // namespace wildsplat
