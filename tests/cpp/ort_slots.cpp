// Compiles only if the library's own declarations of ONNX Runtime agree with the real header.
#include <onnxruntime_c_api.h>

#include <type_traits>

#include "engine/ort_api.h"

namespace ort = wildsplat::ort;

// A type with each enum as the int that the library passes for it.
template <typename T>
struct Plain : std::conditional<std::is_enum_v<T> && sizeof(T) == sizeof(int), int, T> {};
template <>
struct Plain<ONNXTensorElementDataType*> : std::type_identity<int*> {};
template <typename Result, typename... Arguments>
struct Plain<Result (*)(Arguments...) noexcept>
    : std::type_identity<Result (*)(typename Plain<Arguments>::type...)> {};
template <typename Result, typename... Arguments>
struct Plain<Result (*)(Arguments...)> : Plain<Result (*)(Arguments...) noexcept> {};

#define CHECK_SLOT(name, index, ...)                              \
  static_assert(offsetof(OrtApi, name) == index * sizeof(void*)); \
  static_assert(std::is_same_v<Plain<decltype(OrtApi::name)>::type, decltype(ort::Api::name)>);
WILDSPLAT_ORT_SLOTS(CHECK_SLOT)

static_assert(ort::kApiVersion <= ORT_API_VERSION);
static_assert(offsetof(OrtApiBase, GetApi) == offsetof(ort::ApiBase, GetApi));
static_assert(offsetof(OrtApiBase, GetVersionString) == offsetof(ort::ApiBase, GetVersionString));
static_assert(ort::kLogFatal == ORT_LOGGING_LEVEL_FATAL);
static_assert(ort::kFloat32 == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
static_assert(ort::kUint8 == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8);
static_assert(ort::kInt32 == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32);
static_assert(ort::kInt64 == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64);
static_assert(ort::kDeviceAllocator == OrtDeviceAllocator);
static_assert(ort::kDefaultMemory == OrtMemTypeDefault);
static_assert(ort::kDefaultDeviceMemory == OrtDeviceMemoryType_DEFAULT);
