// The part of ONNX Runtime's C API that the engine calls. No wheel ships its headers, and a wheel's
// library cannot be linked against, so it is loaded at run time and called through its table of
// functions, which only ever grows. tests/cpp/ort_slots.cpp holds all this to the real headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "wildsplat/error.h"

struct OrtAllocator;
struct OrtCUDAProviderOptionsV2;
struct OrtEnv;
struct OrtEpDevice;
struct OrtIoBinding;
struct OrtMemoryInfo;
struct OrtRunOptions;
struct OrtSession;
struct OrtSessionOptions;
struct OrtStatus;
struct OrtTensorRTProviderOptionsV2;
struct OrtTensorTypeAndShapeInfo;
struct OrtValue;

namespace wildsplat::ort {

constexpr uint32_t kApiVersion = 24;  // ONNX Runtime 1.24, the first that runs the shipped graphs
constexpr int kLogFatal = 4;
constexpr int kFloat32 = 1, kUint8 = 2, kInt32 = 6, kInt64 = 7;
constexpr int kDeviceAllocator = 0, kDefaultMemory = 0, kDefaultDeviceMemory = 0;

using Names = const char* const*;

// X(name, index in the table, result, arguments...)
#define WILDSPLAT_ORT_SLOTS(X)                                                                   \
  X(GetErrorMessage, 2, const char*, const OrtStatus*)                                           \
  X(CreateEnv, 3, OrtStatus*, int, const char*, OrtEnv**)                                        \
  X(DisableTelemetryEvents, 6, OrtStatus*, const OrtEnv*)                                        \
  X(CreateSession, 7, OrtStatus*, const OrtEnv*, const char*, const OrtSessionOptions*,          \
    OrtSession**)                                                                                \
  X(CreateSessionFromArray, 8, OrtStatus*, const OrtEnv*, const void*, size_t,                   \
    const OrtSessionOptions*, OrtSession**)                                                      \
  X(CreateSessionOptions, 10, OrtStatus*, OrtSessionOptions**)                                   \
  X(DisableMemPattern, 17, OrtStatus*, OrtSessionOptions*)                                       \
  X(DisableCpuMemArena, 19, OrtStatus*, OrtSessionOptions*)                                      \
  X(SetSessionLogSeverityLevel, 22, OrtStatus*, OrtSessionOptions*, int)                         \
  X(SetIntraOpNumThreads, 24, OrtStatus*, OrtSessionOptions*, int)                               \
  X(CreateRunOptions, 39, OrtStatus*, OrtRunOptions**)                                           \
  X(RunOptionsSetTerminate, 46, OrtStatus*, OrtRunOptions*)                                      \
  X(CreateTensorWithDataAsOrtValue, 49, OrtStatus*, const OrtMemoryInfo*, void*, size_t,         \
    const int64_t*, size_t, int, OrtValue**)                                                     \
  X(GetTensorMutableData, 51, OrtStatus*, OrtValue*, void**)                                     \
  X(GetTensorElementType, 60, OrtStatus*, const OrtTensorTypeAndShapeInfo*, int*)                \
  X(GetDimensionsCount, 61, OrtStatus*, const OrtTensorTypeAndShapeInfo*, size_t*)               \
  X(GetDimensions, 62, OrtStatus*, const OrtTensorTypeAndShapeInfo*, int64_t*, size_t)           \
  X(GetTensorTypeAndShape, 65, OrtStatus*, const OrtValue*, OrtTensorTypeAndShapeInfo**)         \
  X(CreateMemoryInfo, 68, OrtStatus*, const char*, int, int, int, OrtMemoryInfo**)               \
  X(MemoryInfoGetId, 72, OrtStatus*, const OrtMemoryInfo*, int*)                                 \
  X(AllocatorFree, 76, OrtStatus*, OrtAllocator*, void*)                                         \
  X(AllocatorGetInfo, 77, OrtStatus*, const OrtAllocator*, const OrtMemoryInfo**)                \
  X(GetAllocatorWithDefaultOptions, 78, OrtStatus*, OrtAllocator**)                              \
  X(ReleaseStatus, 93, void, OrtStatus*)                                                         \
  X(ReleaseMemoryInfo, 94, void, OrtMemoryInfo*)                                                 \
  X(ReleaseSession, 95, void, OrtSession*)                                                       \
  X(ReleaseValue, 96, void, OrtValue*)                                                           \
  X(ReleaseRunOptions, 97, void, OrtRunOptions*)                                                 \
  X(ReleaseTensorTypeAndShapeInfo, 99, void, OrtTensorTypeAndShapeInfo*)                         \
  X(ReleaseSessionOptions, 100, void, OrtSessionOptions*)                                        \
  X(AddSessionConfigEntry, 130, OrtStatus*, OrtSessionOptions*, const char*, const char*)        \
  X(RunWithBinding, 133, OrtStatus*, OrtSession*, const OrtRunOptions*, const OrtIoBinding*)     \
  X(CreateIoBinding, 134, OrtStatus*, OrtSession*, OrtIoBinding**)                               \
  X(ReleaseIoBinding, 135, void, OrtIoBinding*)                                                  \
  X(BindInput, 136, OrtStatus*, OrtIoBinding*, const char*, const OrtValue*)                     \
  X(BindOutputToDevice, 138, OrtStatus*, OrtIoBinding*, const char*, const OrtMemoryInfo*)       \
  X(GetBoundOutputValues, 140, OrtStatus*, const OrtIoBinding*, OrtAllocator*, OrtValue***,      \
    size_t*)                                                                                     \
  X(AddRunConfigEntry, 165, OrtStatus*, OrtRunOptions*, const char*, const char*)                \
  X(SessionOptionsAppendExecutionProvider_TensorRT_V2, 170, OrtStatus*, OrtSessionOptions*,      \
    const OrtTensorRTProviderOptionsV2*)                                                         \
  X(CreateTensorRTProviderOptions, 171, OrtStatus*, OrtTensorRTProviderOptionsV2**)              \
  X(UpdateTensorRTProviderOptions, 172, OrtStatus*, OrtTensorRTProviderOptionsV2*, Names, Names, \
    size_t)                                                                                      \
  X(ReleaseTensorRTProviderOptions, 174, void, OrtTensorRTProviderOptionsV2*)                    \
  X(SynchronizeBoundInputs, 202, OrtStatus*, OrtIoBinding*)                                      \
  X(SessionOptionsAppendExecutionProvider_CUDA_V2, 204, OrtStatus*, OrtSessionOptions*,          \
    const OrtCUDAProviderOptionsV2*)                                                             \
  X(CreateCUDAProviderOptions, 205, OrtStatus*, OrtCUDAProviderOptionsV2**)                      \
  X(UpdateCUDAProviderOptions, 206, OrtStatus*, OrtCUDAProviderOptionsV2*, Names, Names, size_t) \
  X(ReleaseCUDAProviderOptions, 208, void, OrtCUDAProviderOptionsV2*)                            \
  X(AddExternalInitializersFromFilesInMemory, 279, OrtStatus*, OrtSessionOptions*, Names,        \
    char* const*, const size_t*, size_t)                                                         \
  X(RegisterExecutionProviderLibrary, 301, OrtStatus*, OrtEnv*, const char*, const char*)        \
  X(GetEpDevices, 303, OrtStatus*, const OrtEnv*, const OrtEpDevice* const**, size_t*)           \
  X(SessionOptionsAppendExecutionProvider_V2, 304, OrtStatus*, OrtSessionOptions*, OrtEnv*,      \
    const OrtEpDevice* const*, size_t, Names, Names, size_t)                                     \
  X(EpDevice_EpName, 312, const char*, const OrtEpDevice*)                                       \
  X(EpDevice_MemoryInfo, 374, const OrtMemoryInfo*, const OrtEpDevice*, int)

struct ApiBase {
  void* const* (*GetApi)(uint32_t version);
  const char* (*GetVersionString)();
};

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

struct Api {
  // Loads each library once, and keeps it for the life of the process.
  static const Api& load(const std::filesystem::path& library);

  // Throws if a call failed.
  void check(OrtStatus* status) const;

  // Calls a function whose last argument receives its result.
  template <typename Result, typename Function, typename... Arguments>
  Result get(Function function, Arguments... arguments) const {
    Result result{};
    check(function(arguments..., &result));
    return result;
  }

  // The same, for a result that the caller must release.
  template <typename T, typename Function, typename... Arguments>
  Owned<T> create(void (*release)(T*), Function function, Arguments... arguments) const {
    return Owned<T>(get<T*>(function, arguments...), release);
  }

#define WILDSPLAT_DECLARE(name, index, result, ...) result (*name)(__VA_ARGS__);
  WILDSPLAT_ORT_SLOTS(WILDSPLAT_DECLARE)
#undef WILDSPLAT_DECLARE

  OrtEnv* environment;
  OrtAllocator* allocator;
  const OrtMemoryInfo* host_memory;
};

}  // namespace wildsplat::ort
