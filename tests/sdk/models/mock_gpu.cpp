// One library that stands in for the NVIDIA driver, TensorRT and ONNX Runtime's GPU providers.
// It prints each GPU call, and has the real ONNX Runtime ($REAL_ONNXRUNTIME) compute on the CPU.
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <set>

#include "engine/ort_api.h"

using namespace wildsplat::ort;

namespace {

enum Slot {
#define NAME(name, index, ...) k##name = index,
  WILDSPLAT_ORT_SLOTS(NAME)
};

const ApiBase* base;
Api real;
void* table[kEpDevice_MemoryInfo + 1];
std::set<const OrtMemoryInfo*> on_gpu;
int ids[] = {-1, 0, 1};  // the CPU provider's device, and two GPUs
const void* devices[] = {ids, ids + 1, ids + 2};

#define MOCK(name, ...) \
  table[k##name] = reinterpret_cast<void*>(static_cast<decltype(real.name)>(__VA_ARGS__))

OrtStatus* print(const char* call, Names keys = nullptr, Names values = nullptr, size_t count = 0) {
  std::printf("%s", call);
  for (size_t i = 0; i < count; ++i) std::printf(" %s=%s", keys[i], values[i]);
  std::puts("");
  std::fflush(stdout);
  return nullptr;
}

void mock_providers() {
  const auto none = [](auto...) -> OrtStatus* { return nullptr; };
  MOCK(CreateCUDAProviderOptions, none);
  MOCK(CreateTensorRTProviderOptions, none);
  MOCK(UpdateCUDAProviderOptions, [](auto, auto... pairs) { return print("cuda", pairs...); });
  MOCK(UpdateTensorRTProviderOptions, [](auto, auto... pairs) { return print("trt", pairs...); });
  MOCK(SessionOptionsAppendExecutionProvider_CUDA_V2, [](auto...) { return print("append cuda"); });
  MOCK(SessionOptionsAppendExecutionProvider_TensorRT_V2,
       [](auto...) { return print("append trt"); });
  MOCK(RegisterExecutionProviderLibrary,
       [](auto, auto name, auto path) { return print("register", &name, &path, 1); });
  MOCK(GetEpDevices, [](auto, auto list, auto count) -> OrtStatus* {
    *list = reinterpret_cast<const OrtEpDevice* const*>(devices), *count = std::size(devices);
    return nullptr;
  });
  MOCK(EpDevice_EpName, [](auto device) -> const char* {
    return device == devices[0] ? "CPUExecutionProvider" : "NvTensorRTRTXExecutionProvider";
  });
  MOCK(EpDevice_MemoryInfo,
       [](auto device, int) { return reinterpret_cast<const OrtMemoryInfo*>(device); });
  MOCK(MemoryInfoGetId, [](auto memory, auto id) -> OrtStatus* {
    *id = *reinterpret_cast<const int*>(memory);
    return nullptr;
  });
  MOCK(SessionOptionsAppendExecutionProvider_V2, [](auto, auto, auto device, auto, auto... pairs) {
    return print(*device == devices[2] ? "append rtx 1" : "append rtx 0", pairs...);
  });
  // The tests' plans are ONNX graphs.
  MOCK(CreateSession, [](auto environment, auto wrapper, auto... rest) {
    print("load plan");
    const auto plan = std::filesystem::path(wrapper).replace_extension(".plan");
    return real.CreateSession(environment, plan.c_str(), rest...);
  });
}

void mock_memory() {
  MOCK(CreateMemoryInfo, [](auto name, int allocator, int id, int type, auto out) {
    // The real library must know the name, even without the provider.
    if (OrtStatus* status = real.CreateMemoryInfo(name, allocator, id, type, out)) return status;
    real.ReleaseMemoryInfo(*out);
    OrtStatus* status = real.CreateMemoryInfo("Cpu", allocator, 0, type, out);
    on_gpu.insert(*out);
    return status;
  });
  MOCK(BindOutputToDevice, [](auto binding, auto name, auto memory) {
    if (const char* key = "output"; on_gpu.contains(memory)) print("keep", &key, &name, 1);
    return real.BindOutputToDevice(binding, name, memory);
  });
  MOCK(CreateTensorWithDataAsOrtValue, [](auto memory, auto... rest) {
    if (on_gpu.contains(memory)) print("input on gpu");
    return real.CreateTensorWithDataAsOrtValue(memory, rest...);
  });
}

void* const* get_api(uint32_t version) {
  std::copy_n(base->GetApi(version), std::size(table), table);
#define FILL(name, index, ...) real.name = reinterpret_cast<decltype(real.name)>(table[index]);
  WILDSPLAT_ORT_SLOTS(FILL)
  mock_providers();
  mock_memory();
  return table;
}

}  // namespace

extern "C" {

const ApiBase* OrtGetApiBase() {
  void* library = dlopen(std::getenv("REAL_ONNXRUNTIME"), RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
  base = reinterpret_cast<const ApiBase* (*)()>(dlsym(library, "OrtGetApiBase"))();
  static const ApiBase mock{get_api, base->GetVersionString};
  return &mock;
}

// Two GPUs of compute capability 8.9.
int cuInit(unsigned) { return 0; }
int cuDeviceGet(int* device, int ordinal) { return (*device = ordinal) < 2 ? 0 : 101; }
int cuDeviceGetAttribute(int* value, int attribute, int) {
  return *value = attribute == 75 ? 8 : 9, 0;
}
int getInferLibVersion() { return 101502; }
}
