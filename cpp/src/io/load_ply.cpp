#include <cmath>
#include <fstream>

#include "io/compressed_ply.h"
#include "wildsplat/error.h"
#include "wildsplat/ply.h"

namespace wildsplat {
namespace {

void decode_row(const char* row, const PlyProperty* column, int64_t index, Gaussians& out) {
  const auto next = [&] { return column++->in(row); };
  const int64_t bands = out.sh.dim(1);
  float *sh = &out.sh[3 * bands * index], *quat = &out.quats[4 * index];
  for (int k = 0; k < 3; ++k) out.means[3 * index + k] = next();
  for (int k = 0; k < 3; ++k) sh[k] = next();
  for (int k = 0; k < 3; ++k) {
    for (int band = 1; band < bands; ++band) sh[3 * band + k] = next();
  }
  out.opacities[index] = 1 / (1 + std::exp(-next()));
  for (int k = 0; k < 3; ++k) out.scales[3 * index + k] = std::exp(next());
  for (int k = 0; k < 4; ++k) quat[k] = next();
  const double length = std::sqrt(
      std::transform_reduce(quat, quat + 4, 0.0, std::plus(), [](double q) { return q * q; }));
  if (length > 0 && std::abs(length - 1) > 1e-6f) {  // unit quaternions keep their exact bits
    for (int k = 0; k < 4; ++k) quat[k] = float(quat[k] / length);
  }
}

Gaussians read_plain_ply(const PlyTables& tables, const PlyElement& vertices) {
  const int bands = count_bands(vertices);
  const std::vector<PlyProperty> columns = find_columns(
      vertices, ply_property_names(bands),
      "so it is a plain point cloud or mesh. Export the scene as a 3D Gaussian splatting .ply.");
  Gaussians out = allocate_gaussians(vertices.count, bands);
  tables.for_each_row(vertices, [&](int64_t index, const char* row) {
    decode_row(row, columns.data(), index, out);
  });
  return out;
}

Gaussians read_gaussians(const std::filesystem::path& path) {
  std::error_code error;
  const int64_t size = std::filesystem::file_size(path, error);
  if (error) throw Error("", error.message(), ". Give the path of a .ply file.");
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error("it cannot be opened. Check its permissions.");
  const PlyTables tables(file, size);
  const PlyElement* vertices = tables.find("vertex");
  if (!vertices) {
    throw Error("it has no table of vertices. Export the scene as a 3D Gaussian splatting .ply.");
  }
  Gaussians out = vertices->find("packed_position") ? read_compressed_ply(tables, *vertices)
                                                    : read_plain_ply(tables, *vertices);
  out.origin = tables.header().origin;
  return out;
}

}  // namespace

Gaussians load_ply(const std::filesystem::path& path) {
  try {
    return read_gaussians(path);
  } catch (const Error& error) {
    throw Error("Cannot load ", path.string(), ": ", error.what());
  }
}

}  // namespace wildsplat
