#include <cmath>
#include <fstream>
#include <iomanip>
#include <limits>

#include "io/ply_header.h"
#include "wildsplat/error.h"
#include "wildsplat/ply.h"
#include "wildsplat/replacing_file.h"

namespace wildsplat {
namespace {

constexpr int64_t kChunkRows = 4096;
// These keep the logit of an opacity of 0 or 1, and the logarithm of a scale of 0, finite.
constexpr float kOpacityMargin = 1e-7f, kMinScale = std::numeric_limits<float>::min();

// The normals mean nothing, but the original layout has them and some readers count on it.
std::vector<std::string> names_with_normals(int bands) {
  std::vector<std::string> names = ply_property_names(bands);
  names.insert(names.begin() + 3, {"nx", "ny", "nz"});
  return names;
}

std::string header_text(const Gaussians& gaussians, const std::vector<std::string>& names) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << "ply\nformat binary_little_endian 1.0\n";
  if (const auto& origin = gaussians.origin; origin != std::array<double, 3>{}) {
    text << "comment " << kOriginComment << std::setprecision(17);
    for (const double value : origin) {
      if (!std::isfinite(value)) throw Error("The Gaussians' origin must be three finite numbers.");
      text << ' ' << value;
    }
    text << '\n';
  }
  text << "element vertex " << gaussians.size() << '\n';
  for (const std::string& name : names) text << "property float " << name << '\n';
  text << "end_header\n";
  return text.str();
}

float* encode_row(const Gaussians& gaussians, int64_t index, int bands, float* const row) {
  const float* sh = &gaussians.sh[3 * gaussians.sh.dim(1) * index];
  const float* quat = &gaussians.quats[4 * index];
  float* out = std::copy_n(&gaussians.means[3 * index], 3, row);
  out = std::copy_n(sh, 3, std::fill_n(out, 3, 0.f));
  for (int k = 0; k < 3; ++k) {
    for (int band = 1; band < bands; ++band) *out++ = sh[3 * band + k];
  }
  const float opacity = std::clamp(gaussians.opacities[index], kOpacityMargin, 1 - kOpacityMargin);
  *out++ = std::log(opacity / (1 - opacity));
  for (int k = 0; k < 3; ++k) {
    *out++ = std::log(std::max(std::abs(gaussians.scales[3 * index + k]), kMinScale));
  }
  return std::copy_n(quat, 4, out);
}

bool drawable(const Gaussians& gaussians, int64_t index) {
  const auto finite = [&](const Array<float>& array) {
    const int64_t width = array.size() / gaussians.size();
    const float* row = &array[index * width];
    return std::all_of(row, row + width, [](float value) { return std::isfinite(value); });
  };
  const float* quat = &gaussians.quats[4 * index];
  return finite(gaussians.means) && finite(gaussians.quats) && finite(gaussians.scales) &&
         finite(gaussians.opacities) && finite(gaussians.sh) && std::count(quat, quat + 4, 0.f) < 4;
}

}  // namespace

int bands_to_save(const Gaussians& gaussians, int max_sh_degree) {
  gaussians.check_shapes();
  if (max_sh_degree < 0 || max_sh_degree > kMaxShDegree) {
    throw Error("max_sh_degree must be from 0 to ", kMaxShDegree, ", not ", max_sh_degree, ".");
  }
  for (int64_t i = 0; i < gaussians.size(); ++i) {
    if (drawable(gaussians, i)) continue;
    throw Error("Gaussian ", i,
                " has a NaN, an infinite value or a zero quaternion, which viewers cannot draw. "
                "Remove it before saving.");
  }
  const int side = std::min(gaussians.sh_degree(), max_sh_degree) + 1;
  return side * side;
}

void save_ply(const Gaussians& gaussians, const std::filesystem::path& path,
              const PlyOptions& options) {
  const int bands = bands_to_save(gaussians, options.max_sh_degree);
  const std::vector<std::string> names = names_with_normals(bands);
  const std::string header = header_text(gaussians, names);

  const ReplacingFile target(path);
  std::ofstream file(target.scratch(), std::ios::binary);
  target.check(bool(file << header));
  std::vector<float> chunk(kChunkRows * names.size());
  for (int64_t first = 0; first < gaussians.size(); first += kChunkRows) {
    float* end = chunk.data();
    for (int64_t i = first; i < std::min(first + kChunkRows, gaussians.size()); ++i) {
      end = encode_row(gaussians, i, bands, end);
    }
    file.write(reinterpret_cast<const char*>(chunk.data()), (end - chunk.data()) * sizeof(float));
    target.check(bool(file));
  }
  file.close();
  target.check(bool(file));
  target.commit();
}

}  // namespace wildsplat
