// What each format calls the element types of a Tensor.
#pragma once

#include <string_view>

#include "engine/ort_api.h"
#include "wildsplat/engine.h"

namespace wildsplat {

struct TensorType {
  std::string_view name, safetensors;
  int onnx;
  size_t bytes;
  // Views memory that `owner` keeps alive.
  Tensor (*view)(Shape shape, void* data, std::shared_ptr<void> owner);
};

template <typename T>
Tensor view_as(Shape shape, void* data, std::shared_ptr<void> owner) {
  return Array<T>(std::move(shape), static_cast<T*>(data), std::move(owner));
}

// In the order of Tensor's host alternatives.
inline constexpr TensorType kTensorTypes[] = {{"float32", "F32", ort::kFloat32, 4, view_as<float>},
                                              {"int64", "I64", ort::kInt64, 8, view_as<int64_t>},
                                              {"int32", "I32", ort::kInt32, 4, view_as<int32_t>},
                                              {"uint8", "U8", ort::kUint8, 1, view_as<uint8_t>}};

inline const TensorType& type_of(const Tensor& tensor) {
  return kTensorTypes[std::holds_alternative<DeviceArray>(tensor) ? 0 : tensor.index()];
}

template <typename Field, typename Key>
const TensorType& type_with(Field TensorType::* field, const Key& key) {
  for (const TensorType& type : kTensorTypes) {
    if (type.*field == key) return type;
  }
  throw Error("Tensors of type ", key,
              " are not supported. Export the model with float32, int64, int32 or uint8.");
}

}  // namespace wildsplat
