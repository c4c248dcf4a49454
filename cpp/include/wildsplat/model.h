#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "wildsplat/engine.h"

namespace wildsplat {

struct ModelOptions {
  // ONNX Runtime's shared library. A bare name is looked up on the loader's search path.
  std::filesystem::path onnxruntime = "libonnxruntime.so";
  // The most threads that one call of an engine uses. 0: every core.
  int threads = 0;
};

// What the pipeline needs to know of a model whose `geometry` engine finds cameras and depth.
struct OnePass {
  int64_t area;            // pixels a view, at the model's native size
  double bytes_per_pixel;  // working memory for each input pixel
};

using Engines = std::map<std::string, std::shared_ptr<const Engine>>;

// The engines of a model folder, whose format docs/models.md gives.
class Model {
 public:
  // Checks each file's hash, and each engine's answer to its stored input.
  explicit Model(const std::filesystem::path& folder, const ModelOptions& options = {});
  // A model of engines that run elsewhere, or that other models share.
  Model(std::string name, std::string licence, Engines engines,
        std::optional<OnePass> one_pass = std::nullopt);

  const std::string& name() const { return name_; }
  const std::string& licence() const { return licence_; }
  const std::optional<OnePass>& one_pass() const { return one_pass_; }
  const Engines& engines() const { return engines_; }
  bool has(const std::string& engine) const { return engines_.contains(engine); }
  // The engine refuses inputs that the manifest does not allow. It lives as long as the model.
  const Engine& engine(const std::string& name) const;

 private:
  std::string name_, licence_;
  Engines engines_;
  std::optional<OnePass> one_pass_;
};

}  // namespace wildsplat
