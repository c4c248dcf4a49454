// The standard 3DGS .ply, as viewers and trainers read and write it.
#pragma once

#include <filesystem>

#include "wildsplat/gaussians.h"

namespace wildsplat {

inline constexpr int64_t kMaxGaussiansInFile = 100'000'000;

struct PlyOptions {
  int max_sh_degree = 3;  // higher bands are dropped, since most viewers stop at degree 3
};

// How many bands of SH go into a file for viewers. Throws an Error if they could not draw it.
int bands_to_save(const Gaussians& gaussians, int max_sh_degree);

// Replaces `path` only once the whole file is written. A non-zero origin goes in a header comment.
void save_ply(const Gaussians& gaussians, const std::filesystem::path& path,
              const PlyOptions& options = {});

// Takes properties of any type and order, ignores extra ones, and normalises the quaternions. Also
// reads SuperSplat's compressed variant.
Gaussians load_ply(const std::filesystem::path& path);

}  // namespace wildsplat
