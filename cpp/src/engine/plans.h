// TensorRT plans, which run only with the version and on the kind of GPU that they were built for.
#pragma once

#include <nlohmann/json.hpp>

#include "engine/model_file.h"
#include "wildsplat/model.h"

namespace wildsplat {

// By engine, the entries that take the place of `manifest`'s. Throws if the plans in `folder` are
// for other weights, another TensorRT or another GPU.
nlohmann::json read_plans(const std::filesystem::path& folder, const ModelFile& manifest,
                          const ModelOptions& options);

}  // namespace wildsplat
