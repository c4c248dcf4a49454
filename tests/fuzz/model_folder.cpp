// A model folder's manifest and self-test, parted by a zero byte. ONNX Runtime is left out, and
// every hash is the empty string, so that mutated files get past the checks.
#include "engine/ort_engine.h"
#include "engine/plans.h"
#include "engine/sha256.h"
#include "scratch.h"

namespace wildsplat {

struct Echo : Engine {
  Tensors run(const Tensors& inputs) const override { return inputs; }
};

std::unique_ptr<Engine> make_ort_engine(const std::vector<ModelFile>& files,
                                        std::vector<std::string>, const ModelOptions&, bool) {
  for (const ModelFile& file : files) {
    if (file.path.parent_path() != std::getenv("FUZZ_SCRATCH")) std::abort();
  }
  return std::make_unique<Echo>();
}
std::string sha256(std::string_view) { return ""; }
// The default options ask for no GPU.
int compute_capability(int) { std::abort(); }
nlohmann::json read_plans(const std::filesystem::path&, const ModelFile&, const ModelOptions&) {
  std::abort();
}

}  // namespace wildsplat

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const std::string_view input(data, size);
  const size_t end = std::min(input.find('\0'), size);
  write_scratch("test", input.substr(std::min(end + 1, size)));
  try {
    wildsplat::Model(write_scratch("manifest.json", input.substr(0, end)).parent_path(), {});
  } catch (const wildsplat::Error&) {
  }
  return 0;
}
