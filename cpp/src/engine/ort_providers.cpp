#include "engine/ort_providers.h"

#include <mutex>
#include <set>
#include <span>

namespace wildsplat::ort {
namespace {

constexpr char kRtxProvider[] = "NvTensorRTRTXExecutionProvider";

// Runs `step`, and adds the remedy to its failure.
void with_remedy(const char* provider, const char* remedy, const auto& step) try {
  step();
} catch (const Error& error) {
  throw Error("Cannot use ONNX Runtime's ", provider, " provider. ", remedy, " ", error.what());
}

const OrtEpDevice* rtx_device(const Api& api, const ModelOptions& options) {
  static std::mutex mutex;
  static auto& registered = *new std::set<const Api*>;
  const std::lock_guard lock(mutex);
  if (!registered.contains(&api)) {
    api.check(api.RegisterExecutionProviderLibrary(api.environment, kRtxProvider,
                                                   options.tensorrt_rtx.c_str()));
    registered.insert(&api);
  }
  const OrtEpDevice* const* devices = nullptr;
  const auto count = api.get<size_t>(api.GetEpDevices, api.environment, &devices);
  for (const OrtEpDevice* device : std::span(devices, count)) {
    if (std::string_view(api.EpDevice_EpName(device)) != kRtxProvider) continue;
    const OrtMemoryInfo* memory = api.EpDevice_MemoryInfo(device, kDefaultDeviceMemory);
    if (memory && api.get<int>(api.MemoryInfoGetId, memory) == *options.gpu) return device;
  }
  throw Error("It does not support GPU ", *options.gpu, ".");
}

}  // namespace

void use_cuda(const Api& api, OrtSessionOptions* session, int gpu) {
  const std::string id = std::to_string(gpu);
  // TF32 is too coarse for geometry. Sizes change from call to call, so timing every convolution
  // algorithm, or doubling each engine's arena, would not pay.
  const char* keys[] = {"device_id", "use_tf32", "cudnn_conv_algo_search", "arena_extend_strategy"};
  const char* values[] = {id.c_str(), "0", "HEURISTIC", "kSameAsRequested"};
  with_remedy("CUDA", "Install onnxruntime-gpu[cuda,cudnn] in place of onnxruntime.", [&] {
    const auto cuda = api.create(api.ReleaseCUDAProviderOptions, api.CreateCUDAProviderOptions);
    api.check(api.UpdateCUDAProviderOptions(cuda.get(), keys, values, std::size(keys)));
    api.check(api.SessionOptionsAppendExecutionProvider_CUDA_V2(session, cuda.get()));
  });
}

void use_tensorrt(const Api& api, OrtSessionOptions* session, const ModelOptions& options) {
  if (!options.tensorrt_rtx.empty()) {
    return with_remedy("TensorRT-RTX", "It needs a GeForce RTX 30 series GPU or later.", [&] {
      const OrtEpDevice* device = rtx_device(api, options);
      // Its CUDA graphs replay fixed addresses and sizes, which calls here do not have.
      const char *key = "enable_cuda_graph", *value = "0";
      api.check(api.SessionOptionsAppendExecutionProvider_V2(session, api.environment, &device, 1,
                                                             &key, &value, 1));
    });
  }
  const std::string id = std::to_string(*options.gpu);
  const char *key = "device_id", *value = id.c_str();
  with_remedy("TensorRT", "Install onnxruntime-gpu in place of onnxruntime, and TensorRT 10.", [&] {
    const auto tensorrt =
        api.create(api.ReleaseTensorRTProviderOptions, api.CreateTensorRTProviderOptions);
    api.check(api.UpdateTensorRTProviderOptions(tensorrt.get(), &key, &value, 1));
    api.check(api.SessionOptionsAppendExecutionProvider_TensorRT_V2(session, tensorrt.get()));
  });
}

Owned<OrtMemoryInfo> gpu_memory(const Api& api, int gpu) {
  return api.create(api.ReleaseMemoryInfo, api.CreateMemoryInfo, "Cuda", kDeviceAllocator, gpu,
                    kDefaultMemory);
}

}  // namespace wildsplat::ort
