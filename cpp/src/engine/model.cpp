#include "wildsplat/model.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif
#include "engine/json.h"
#include "engine/model_file.h"
#include "engine/ort_engine.h"
#include "engine/plans.h"
#include "engine/self_test.h"
#include "engine/sha256.h"
#include "engine/signature.h"
#include "wildsplat/thread_pool.h"

namespace wildsplat {
namespace {

using std::filesystem::path;

constexpr int kFormatVersion = 2;

Json read_manifest(const ModelFile& file) {
  Json manifest = parse_json(file.view());
  if (const int64_t version = whole(manifest.at("format_version")); version != kFormatVersion) {
    throw Error("Its format version is ", version, ", and this library reads version ",
                kFormatVersion, ". ",
                version > kFormatVersion ? "Upgrade wildsplat." : "Export the model again.");
  }
  return manifest;
}

ModelFile read_checked(const path& folder, const Json& entry) {
  ModelFile file(folder, entry.at("file"));
  if (sha256(file.view()) != entry.at("sha256").get<std::string>()) {
    throw Error("", file.name,
                " is damaged: its SHA-256 is not the manifest's. Copy or export the model again.");
  }
  return file;
}

Signature read_signature(const Json& entry) {
  Signature signature;
  for (const auto& [name, range] : entry.at("axes").items()) {
    signature.axes[name] = {whole(range.at("min")), whole(range.at("max")),
                            whole(range.at("step"))};
  }
  for (const auto& [name, input] : entry.at("inputs").items()) {
    auto& [type, shape, optional] = signature.inputs[name];
    optional = input.value("optional", false);
    type = input.at("type");
    for (const Json& axis : input.at("shape")) {
      axis.is_string() ? shape.emplace_back(axis.get<std::string>())
                       : shape.emplace_back(whole(axis));
    }
  }
  return signature;
}

// ONNX Runtime would quietly run the CPU's own INT8 operators on the CPU.
void check_device(const std::string& name, const Json& entry, const ModelOptions& options) {
  const std::string only_on = entry.value("only_on", "");
  if (only_on == "cpu" && options.gpu) {
    throw Error("Its ", name, " engine uses INT8 operators that only a CPU has. Use the CPU, or ",
                "export the model in another precision.");
  }
  if (only_on == "gpu" && !options.gpu) {
    throw Error("Its ", name, " engine is in BF16, which ONNX Runtime cannot run on a CPU. Use a ",
                "GPU, or export the model in another precision.");
  }
}

std::unique_ptr<Engine> load_engine(const path& folder, const std::string& name, const Json& entry,
                                    const ModelOptions& options) {
  const path& home = options.backend == Backend::kTensorRt ? options.plans : folder;
  std::vector<ModelFile> files = {read_checked(home, entry.at("graph"))};
  for (const Json& data : entry.at("data")) files.push_back(read_checked(home, data));
  auto engine = with_signature(name, read_signature(entry),
                               make_ort_engine(files, entry.at("outputs"), options,
                                               !options.gpu && entry.value("arena", false)));
  const Json& self_test = entry.at("self_test");
  run_self_test(*engine, read_checked(folder, self_test), self_test.at("tolerance"));
  return engine;
}

Engines load_engines(const path& folder, const ModelFile& manifest, const Json& entries,
                     ModelOptions options, bool one_pass) {
  for (const auto& [name, entry] : entries.items()) check_device(name, entry, options);
  Json plans = Json::object();
  if (options.backend == Backend::kTensorRt) {
    if (options.plans.empty()) options.plans = folder / "tensorrt";
    plans = read_plans(options.plans, manifest, options);
  } else if (options.gpu) {
    compute_capability(*options.gpu);
  }
  const ModelOptions on_cpu{options.onnxruntime, options.threads};
  Engines engines;
  for (const auto& [name, entry] : entries.items()) engines[name] = nullptr;
  // In turn on a GPU, and beside a large network, whose peak memory the others would add to.
  const int threads = options.gpu || one_pass ? 1 : options.threads;
  parallel_for(std::ssize(engines), threads, [&](int64_t index) {
    auto& [name, engine] = *std::next(engines.begin(), index);
    Json entry = entries.at(name);
    // A plan is null where TensorRT lacks one of the graph's operators.
    const Json plan = options.backend == Backend::kTensorRt ? plans.at(name) : Json::object();
    if (!plan.is_null()) entry.update(plan);
    engine = load_engine(folder, name, entry, plan.is_null() ? on_cpu : options);
  });
  return engines;
}

std::optional<OnePass> checked(std::optional<OnePass> one_pass) {
  if (one_pass && !(one_pass->area > 0 && one_pass->bytes_per_pixel >= 0)) {
    throw Error("A one-pass model needs a positive area and a memory figure of 0 or more.");
  }
  return one_pass;
}

}  // namespace

Model::Model(const path& folder, const ModelOptions& options) try : gpu_(options.gpu) {
  const ModelFile file(folder, "manifest.json");
  const Json manifest = read_manifest(file);
  name_ = manifest.at("name");
  licence_ = manifest.at("licence");
  if (const auto entry = manifest.find("one_pass"); entry != manifest.end()) {
    const bool posed = manifest.contains("/engines/geometry/inputs/given_intrinsics"_json_pointer);
    one_pass_ = checked(OnePass{whole(entry->at("area")), entry->at("bytes_per_pixel"), posed});
  }
  Json entries = manifest.at("engines");
  if (one_pass_ && entries.contains("geometry")) entries["geometry"]["arena"] = true;
  engines_ = load_engines(folder, file, entries, options, one_pass_.has_value());
#ifdef __GLIBC__
  malloc_trim(0);  // loading makes and frees several copies of the weights, which glibc would keep
#endif
} catch (const Json::exception& error) {
  throw Error("The model in ", folder, " has a damaged manifest or self-test (", error.what(),
              "). Copy or export it again.");
} catch (const Error& error) {
  throw Error("Cannot open the model in ", folder, ". ", error.what());
}

Model::Model(std::string name, std::string licence, Engines engines,
             std::optional<OnePass> one_pass, std::optional<int> gpu)
    : name_(std::move(name)),
      licence_(std::move(licence)),
      engines_(std::move(engines)),
      one_pass_(checked(one_pass)),
      gpu_(gpu) {
  for (const auto& [key, engine] : engines_) {
    if (!engine) throw Error("The '", key, "' engine is empty. Give an engine, or leave it out.");
  }
}

const Engine& Model::engine(const std::string& name) const {
  if (const auto found = engines_.find(name); found != engines_.end()) return *found->second;
  throw Error("The model '", name_, "' has no '", name, "' engine. Use a model that has one.");
}

std::shared_ptr<const Engine> checked_engine(const std::string& name, const std::string& entry,
                                             std::shared_ptr<const Engine> backend) try {
  return with_signature(name, read_signature(parse_json(entry)), std::move(backend));
} catch (const Json::exception& error) {
  throw Error("The inputs of the ", name,
              " engine are not described as in a manifest: ", error.what());
}

}  // namespace wildsplat
