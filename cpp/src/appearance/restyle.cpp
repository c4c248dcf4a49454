#include "appearance/restyle.h"

#include "appearance/patches.h"
#include "appearance/transients.h"

namespace wildsplat {
namespace {

constexpr Detail kLookDetail{448 * 336, 24 * 18};
constexpr int64_t kPatchesPerCall = 384;  // they attend to each other
constexpr int64_t kPatchesToMatch = 8192;
constexpr int64_t kGaussiansPerTask = 16384;
constexpr float kSmoothing = 0.35f;  // a patch's weight in `fill`, which then leans on neighbours

constexpr int kTerms = 7;
using Transform = Eigen::Array<float, kTerms, 1>;  // RGB gain, RGB bias, then a fading to grey

// Rows first, first + stride, ... up to `end`.
Patches rows(const Patches& patches, int64_t first, int64_t end, int64_t stride) {
  const auto pick = [&](const Array<float>& table) {
    const int64_t width = table.dim(1);
    Array<float> picked({(end - first + stride - 1) / stride, width});
    for (int64_t i = 0; i < picked.dim(0); ++i) {
      std::copy_n(&table[(first + i * stride) * width], width, &picked[i * width]);
    }
    return picked;
  };
  return {pick(patches.tokens), pick(patches.colours)};
}

// Scenes and looks come from files, so no index in them is trusted.
void check(const Content& content) {
  const auto& [patches, cells, sheets, sources, base_sh, branch] = content;
  const auto is_table = [](const auto& array) { return array.shape().size() == 2; };
  bool sound = is_table(patches.tokens) && is_table(patches.colours) && is_table(sheets) &&
               !patches.colours.empty() && sheets.dim(1) == 2 && base_sh.shape().size() == 3 &&
               base_sh.dim(1) > 0 && base_sh.dim(2) == 3 &&
               patches.colours.dim(0) == patches.tokens.dim(0) &&
               cells.shape() == Shape{patches.tokens.dim(0), 2} &&
               sources.shape() == Shape{base_sh.dim(0), kSourcesPerGaussian, 4} &&
               sheets.dim(0) <= 1024 &&
               std::ranges::all_of(sheets, [](int side) { return side > 0 && side <= 256; });
  for (int64_t i = 0; sound && i < cells.size(); i += 2) {
    const int sheet = cells[i], cell = cells[i + 1];
    sound = sheet >= 0 && sheet < sheets.dim(0) && cell >= 0 &&
            cell < sheets[2 * sheet] * sheets[2 * sheet + 1];
  }
  for (int64_t i = 0; sound && i < sources.size(); i += 4) sound = sources[i] < sheets.dim(0);
  if (!sound) throw Error("The scene's restyling data is damaged. Reconstruct it again.");
}

// For each patch of the scene, the blend of the transforms that the look's parts ask for.
std::vector<Transform> patch_transforms(const Workshop& shop, const Patches& patches,
                                        const Look& look) {
  const int64_t count = patches.tokens.dim(0);
  const Patches sample = rows(patches, 0, count, (count + kPatchesToMatch - 1) / kPatchesToMatch);
  std::vector<Transform> transforms(count, Transform::Zero());
  for (const auto& [reference, weight, model, tokens] : look.parts) {
    const auto with_look = [&](const Patches& own) {
      return Tensors{{"tokens", own.tokens},
                     {"colours", own.colours},
                     {"look_tokens", reference.tokens},
                     {"look_colours", reference.colours}};
    };
    const Tensor matched = shop.run_keeping("match", with_look(sample), "matched").at("matched");
    // Each call takes an even sample of the whole scene.
    const int64_t calls = (count + kPatchesPerCall - 1) / kPatchesPerCall;
    shop.for_each(calls, [&](int call) {
      Tensors inputs = with_look(rows(patches, call, count, calls));
      inputs["matched"] = matched;
      const Array<float> found = shop.run("appearance", inputs).get("transforms");
      for (int64_t i = 0; i < found.dim(0); ++i)
        transforms[call + i * calls] += weight * Transform::Map(&found[i * kTerms]);
    });
  }
  return transforms;
}

struct Sheet {
  Size size;
  std::vector<Transform> transforms;
};

// Lays the patches' transforms out on their sheets, and extends them to the cells between.
std::vector<Sheet> sheets_of(const Workshop& shop, const Content& content,
                             const std::vector<Transform>& transforms) {
  std::vector<Sheet> sheets(content.sheets.dim(0));
  Transform mean = Transform::Zero();
  for (const Transform& transform : transforms) mean += transform / float(transforms.size());
  shop.for_each(sheets.size(), [&](int index) {
    const Size size{content.sheets[2 * index + 1], content.sheets[2 * index]};
    Map values(size.shape(kTerms), 0), weight(size.shape(), 0);
    for (int64_t i = 0; i < content.cells.dim(0); ++i) {
      if (content.cells[2 * i] != index) continue;
      const int cell = content.cells[2 * i + 1];
      weight[cell] = kSmoothing * content.patches.colours[i * content.patches.colours.dim(1)];
      for (int k = 0; k < kTerms; ++k) values[k * size.area() + cell] = transforms[i][k];
    }
    sheets[index] = {size, std::vector<Transform>(size.area(), mean)};
    if (std::ranges::max(weight) == 0) return;
    const Map filled = shop.fill(values, weight);
    for (int64_t i = 0; i < filled.size(); ++i)
      sheets[index].transforms[i % size.area()][i / size.area()] = filled[i];
  });
  return sheets;
}

}  // namespace

Look make_look(const Workshop& shop, const Photo& reference) {
  View view = encode(shop, reference, kLookDetail);
  remove_transients(shop, view);
  std::vector<Patch> patches = describe(shop, view);
  if (patches.empty())
    throw Error("The reference shows no surface to take a look from. Use another.");
  const auto summary = Eigen::VectorXf::Map(view.summary.data(), view.summary.size());
  patches.insert(patches.begin(), {kLayers, 0, 1, Moments::Zero(), summary});
  return {{{packed(patches), 1}}};
}

Array<float> restyle(const Workshop& shop, const Content& content, const Look& look,
                     float strength) {
  if (!(strength >= 0 && strength <= 1))
    throw Error("strength must be from 0 to 1, not ", strength, ".");
  if (look.parts.empty()) throw Error("The look is empty. Make one from a reference photo.");
  check(content);
  if (strength == 0) return content.base_sh;
  const std::vector<Sheet> sheets =
      sheets_of(shop, content, patch_transforms(shop, content.patches, look));

  const int64_t count = content.base_sh.dim(0), bands = content.base_sh.dim(1);
  Array<float> sh(content.base_sh.shape());
  shop.for_each((count + kGaussiansPerTask - 1) / kGaussiansPerTask, [&](int task) {
    constexpr float kUnit = 1.f / 65535;
    for (int64_t g = task * kGaussiansPerTask; g < std::min(count, (task + 1) * kGaussiansPerTask);
         ++g) {
      Transform transform = Transform::Zero();
      for (int k = 0; k < kSourcesPerGaussian; ++k) {
        const uint16_t* source = &content.sources[(g * kSourcesPerGaussian + k) * 4];
        if (source[3] == 0) break;
        const Sheet& sheet = sheets[source[0]];
        const Bilinear at(sheet.size, source[1] * kUnit, source[2] * kUnit);
        transform += source[3] * kUnit * at(sheet.transforms.data());
      }
      const auto from = Eigen::Array3Xf::Map(&content.base_sh[g * bands * 3], 3, bands);
      auto to = Eigen::Array3Xf::Map(&sh[g * bands * 3], 3, bands);
      const auto scaled = [&](const Eigen::Array3f& rgb) -> Eigen::Array3f {
        return transform.head<3>() * (rgb + transform[6] * (rgb.mean() - rgb));
      };
      const Eigen::Array3f colour = 0.5f + kShC0 * from.col(0);
      const Eigen::Array3f styled = (scaled(colour) + transform.segment<3>(3)).max(0.f).min(1.f);
      to.col(0) = from.col(0) + strength / kShC0 * (styled - colour);
      for (int64_t band = 1; band < bands; ++band) {
        to.col(band) = from.col(band) + strength * (scaled(from.col(band)) - from.col(band));
      }
    }
  });
  return sh;
}

}  // namespace wildsplat
