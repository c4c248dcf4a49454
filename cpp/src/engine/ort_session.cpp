#include "engine/ort_session.h"

#include "engine/ort_providers.h"
#include "wildsplat/thread_pool.h"

namespace wildsplat::ort {
namespace {

// Larger weights are used where they are mapped, so memory holds them once for all processes.
constexpr size_t kLargestCopy = size_t{256} << 20;

Owned<OrtSessionOptions> session_options(const Api& api, const ModelOptions& model, bool arena) {
  auto options = api.create(api.ReleaseSessionOptions, api.CreateSessionOptions);
  api.check(api.SetSessionLogSeverityLevel(options.get(), kLogFatal));
  // Calls made at once share this pool, and each caller works too. Idle workers sleep.
  api.check(api.SetIntraOpNumThreads(options.get(), resolve_threads(model.threads)));
  api.check(api.AddSessionConfigEntry(options.get(), "session.intra_op.allow_spinning", "0"));
  // Either would hold each engine's peak memory for as long as the model lives.
  if (!arena) api.check(api.DisableCpuMemArena(options.get()));
  api.check(api.DisableMemPattern(options.get()));
  if (model.backend == Backend::kTensorRt) {
    use_tensorrt(api, options.get(), model);
  } else if (model.gpu) {
    use_cuda(api, options.get(), *model.gpu);
  }
  return options;
}

}  // namespace

Session::Session(const std::vector<ModelFile>& files, const ModelOptions& model, bool arena)
    : api(Api::load(model.onnxruntime)), session_(nullptr, api.ReleaseSession) {
  const auto options = session_options(api, model, arena);
  if (model.backend == Backend::kTensorRt) {
    // The providers look for the plan beside its wrapper's path.
    session_.reset(api.get<OrtSession*>(api.CreateSession, api.environment, files[0].path.c_str(),
                                        options.get()));
    return;
  }
  // Given any file in memory, ONNX Runtime looks for external data nowhere else. So the graph is
  // listed too, and the list is never empty.
  std::vector<const char*> names;
  std::vector<char*> contents;
  std::vector<size_t> sizes;
  for (const ModelFile& file : files) {
    names.push_back(file.name.c_str());
    contents.push_back(file.bytes.get());
    sizes.push_back(file.size);
  }
  if (std::accumulate(sizes.begin() + 1, sizes.end(), size_t{0}) > kLargestCopy) {
    borrowed_.assign(files.begin() + 1, files.end());
    // Before 1.31, ONNX Runtime ignores the first and makes a copy.
    for (const char* key :
         {"session.use_external_initializer_file_buffers_directly", "session.disable_prepacking"}) {
      api.check(api.AddSessionConfigEntry(options.get(), key, "1"));
    }
  }
  api.check(api.AddExternalInitializersFromFilesInMemory(
      options.get(), names.data(), contents.data(), sizes.data(), files.size()));
  session_.reset(api.get<OrtSession*>(api.CreateSessionFromArray, api.environment, contents[0],
                                      sizes[0], options.get()));
}

Session::~Session() {
  // A forked child would wait for ever for threads that it does not have.
  if (getpid() != process_) static_cast<void>(session_.release());
}

}  // namespace wildsplat::ort
