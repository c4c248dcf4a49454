#include "wildsplat/model.h"

#include <nlohmann/json.hpp>

#ifdef __GLIBC__
#include <malloc.h>
#endif
#include "engine/model_file.h"
#include "engine/ort_engine.h"
#include "engine/self_test.h"
#include "engine/sha256.h"
#include "engine/signature.h"

namespace wildsplat {
namespace {

using Json = nlohmann::json;
using std::filesystem::path;

constexpr int kFormatVersion = 1;

Json read_manifest(const path& folder) {
  Json manifest = Json::parse(ModelFile(folder, "manifest.json").view());
  if (const int version = manifest.at("format_version"); version != kFormatVersion) {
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
    signature.axes[name] = {range.at("min"), range.at("max"), range.at("step")};
  }
  for (const auto& [name, input] : entry.at("inputs").items()) {
    auto& [type, shape] = signature.inputs[name];
    type = input.at("type");
    for (const Json& axis : input.at("shape")) {
      axis.is_string() ? shape.emplace_back(axis.get<std::string>())
                       : shape.emplace_back(axis.get<int64_t>());
    }
  }
  return signature;
}

std::unique_ptr<Engine> load_engine(const path& folder, const std::string& name, const Json& entry,
                                    const ModelOptions& options) {
  std::vector<ModelFile> files = {read_checked(folder, entry.at("graph"))};
  for (const Json& data : entry.at("data")) files.push_back(read_checked(folder, data));
  auto engine = with_signature(name, read_signature(entry),
                               make_ort_engine(files, entry.at("outputs"), options));
  const Json& self_test = entry.at("self_test");
  run_self_test(*engine, read_checked(folder, self_test), self_test.at("tolerance"));
  return engine;
}

std::optional<OnePass> checked(std::optional<OnePass> one_pass) {
  if (one_pass && !(one_pass->area > 0 && one_pass->bytes_per_pixel >= 0)) {
    throw Error("A one-pass model needs a positive area and a memory figure of 0 or more.");
  }
  return one_pass;
}

}  // namespace

Model::Model(const path& folder, const ModelOptions& options) try {
  const Json manifest = read_manifest(folder);
  name_ = manifest.at("name");
  licence_ = manifest.at("licence");
  if (const auto entry = manifest.find("one_pass"); entry != manifest.end()) {
    one_pass_ = checked(OnePass{entry->at("area"), entry->at("bytes_per_pixel")});
  }
  for (const auto& [name, entry] : manifest.at("engines").items()) {
    engines_[name] = load_engine(folder, name, entry, options);
  }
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
             std::optional<OnePass> one_pass)
    : name_(std::move(name)),
      licence_(std::move(licence)),
      engines_(std::move(engines)),
      one_pass_(checked(one_pass)) {
  for (const auto& [key, engine] : engines_) {
    if (!engine) throw Error("The '", key, "' engine is empty. Give an engine, or leave it out.");
  }
}

const Engine& Model::engine(const std::string& name) const {
  if (const auto found = engines_.find(name); found != engines_.end()) return *found->second;
  throw Error("The model '", name_, "' has no '", name, "' engine. Use a model that has one.");
}

}  // namespace wildsplat
