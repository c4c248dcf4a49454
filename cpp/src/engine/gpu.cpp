#include "engine/gpu.h"

#include <dlfcn.h>

#include "wildsplat/model.h"

namespace wildsplat {
namespace {

// The library stays loaded, since whoever asks is about to use it.
template <typename... Arguments>
int call(const char* library, const char* function, const char* remedy, Arguments... arguments) {
  void* handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  void* entry = handle ? dlsym(handle, function) : nullptr;
  if (!entry) throw Error("Cannot load ", library, " (", dlerror(), "). ", remedy);
  return reinterpret_cast<int (*)(Arguments...)>(entry)(arguments...);
}

}  // namespace

int compute_capability(int gpu) {
  const auto driver = [gpu](const char* function, auto... arguments) {
    const int status =
        call("libcuda.so.1", function, "A GPU needs the NVIDIA driver. Install it, or use the CPU.",
             arguments...);
    if (status != 0) {
      throw Error("There is no usable GPU ", gpu, " (", function, " gave CUDA error ", status,
                  "). Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the CPU.");
    }
  };
  constexpr int kMajor = 75, kMinor = 76;  // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*
  int device = 0, major = 0, minor = 0;
  driver("cuInit", 0u);
  driver("cuDeviceGet", &device, gpu);
  driver("cuDeviceGetAttribute", &major, kMajor, device);
  driver("cuDeviceGetAttribute", &minor, kMinor, device);
  return 10 * major + minor;
}

std::string tensorrt_version(const char* library) {
  const int version =
      call(library, "getInferLibVersion", "Install TensorRT, and put it on the loader's path.");
  return std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) + "." +
         std::to_string(version % 100);
}

}  // namespace wildsplat
