#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "wildsplat/engine.h"

namespace wildsplat {

enum class Backend { kOnnxRuntime, kTensorRt };

struct ModelOptions {
  // ONNX Runtime's shared library. A bare name is looked up on the loader's search path.
  std::filesystem::path onnxruntime = "libonnxruntime.so";
  // The most threads that one call of an engine uses. 0: every core.
  int threads = 0;
  // The CUDA device to run on, or else the CPU. Neither ever stands in for the other.
  std::optional<int> gpu{};
  Backend backend = Backend::kOnnxRuntime;
  // The folder of TensorRT plans, if it is not "tensorrt" inside the model's.
  std::filesystem::path plans{};
  // The library of ONNX Runtime's TensorRT-RTX plug-in. Empty: its built-in TensorRT provider.
  std::filesystem::path tensorrt_rtx{};
};

// As 87 for 8.7. Throws unless the NVIDIA driver has this device. GPU libraries can crash where
// there is none, so ask before loading any.
int compute_capability(int gpu);

// What plans must have been built with and for, to run under `options`.
struct TensorRtTarget {
  std::string library, version;  // "tensorrt" or "tensorrt_rtx", and such as "1.7.1"
  int capability;
};
TensorRtTarget tensorrt_target(const ModelOptions& options);

// What the pipeline needs to know of a model whose `geometry` engine finds cameras and depth.
struct OnePass {
  int64_t area;                // pixels a view, at the model's native size
  double bytes_per_pixel;      // working memory for each input pixel
  bool takes_cameras = false;  // as `given_world_to_camera` and `given_intrinsics`
};

using Engines = std::map<std::string, std::shared_ptr<const Engine>>;

// The engines of a model folder, whose format docs/models.md gives.
class Model {
 public:
  // Checks each file's hash, and each engine's answer to its stored input.
  explicit Model(const std::filesystem::path& folder, const ModelOptions& options = {});
  // A model of engines that run elsewhere, or that other models share.
  Model(std::string name, std::string licence, Engines engines,
        std::optional<OnePass> one_pass = std::nullopt, std::optional<int> gpu = std::nullopt);

  const std::string& name() const { return name_; }
  const std::string& licence() const { return licence_; }
  const std::optional<OnePass>& one_pass() const { return one_pass_; }
  // The CUDA device that holds the engines' working memory, unless the host does.
  std::optional<int> gpu() const { return gpu_; }
  const Engines& engines() const { return engines_; }
  bool has(const std::string& engine) const { return engines_.contains(engine); }
  // The engine refuses inputs that the manifest does not allow. It lives as long as the model.
  const Engine& engine(const std::string& name) const;

 private:
  std::string name_, licence_;
  Engines engines_;
  std::optional<OnePass> one_pass_;
  std::optional<int> gpu_;
};

// Makes `backend` refuse what the "inputs" and "axes" of a manifest's entry, as JSON, do not allow.
std::shared_ptr<const Engine> checked_engine(const std::string& name, const std::string& entry,
                                             std::shared_ptr<const Engine> backend);

}  // namespace wildsplat
