#include "engine/plans.h"

#include "engine/gpu.h"
#include "engine/sha256.h"

namespace wildsplat {

TensorRtTarget tensorrt_target(const ModelOptions& options) {
  if (!options.gpu) throw Error("TensorRT runs only on a GPU. Name one, or use another backend.");
  const int capability = compute_capability(*options.gpu);
  return options.tensorrt_rtx.empty()
             ? TensorRtTarget{"tensorrt", tensorrt_version("libnvinfer.so.10"), capability}
             : TensorRtTarget{"tensorrt_rtx", tensorrt_version("libtensorrt_rtx.so.1"), capability};
}

nlohmann::json read_plans(const std::filesystem::path& folder, const ModelFile& manifest,
                          const ModelOptions& options) {
  constexpr char kRemedy[] = ". Build them with `wildsplat export FOLDER -o FOLDER --tensorrt`.";
  const auto [library, version, capability] = tensorrt_target(options);
  if (std::error_code error; !std::filesystem::exists(folder / "plans.json", error)) {
    throw Error("There are no TensorRT plans in ", folder, kRemedy);
  }
  const auto plans = nlohmann::json::parse(ModelFile(folder, "plans.json").view());
  if (plans.at("manifest_sha256") != sha256(manifest.view())) {
    throw Error("Its TensorRT plans were built from other weights", kRemedy);
  }
  const auto capabilities = plans.at("capabilities").get<std::set<int>>();
  if (plans.at("library") != library || plans.at("version") != version ||
      !capabilities.contains(capability)) {
    throw Error("Its plans are for ", plans.at("library").get<std::string>(), " ",
                plans.at("version").get<std::string>(), " on compute capabilities ",
                plans.at("capabilities").dump(), ", and this is ", library, " ", version, " on ",
                capability, kRemedy);
  }
  return plans.at("engines");
}

}  // namespace wildsplat
