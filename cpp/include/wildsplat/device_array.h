#pragma once

#include <memory>

#include "wildsplat/array.h"
#include "wildsplat/error.h"

namespace wildsplat {

// Floats that an engine left on its device. Only an engine of the same model can read them.
class DeviceArray {
 public:
  using value_type = float;
  // Each backend has its own kind.
  struct Storage {
    virtual ~Storage() = default;
  };

  DeviceArray(Shape shape, std::shared_ptr<const Storage> storage, int64_t offset = 0)
      : shape_(std::move(shape)), storage_(std::move(storage)), offset_(offset) {}

  const Shape& shape() const { return shape_; }
  int64_t size() const {
    return std::accumulate(shape_.begin(), shape_.end(), int64_t{1}, std::multiplies<>());
  }
  const Storage* storage() const { return storage_.get(); }
  // Elements from the start of the storage.
  int64_t offset() const { return offset_; }

  // As for an Array, these share the elements.
  DeviceArray reshaped(Shape shape) const { return {std::move(shape), storage_, offset_}; }
  DeviceArray slice(int64_t index) const {
    return {Shape(shape_.begin() + 1, shape_.end()), storage_,
            offset_ + index * (size() / shape_[0])};
  }

 private:
  Shape shape_;
  std::shared_ptr<const Storage> storage_;
  int64_t offset_;
};

// What an engine throws when it is given an array that it cannot read.
inline Error foreign_device_array() {
  return Error("An input was kept on another device or backend. Do not keep that output.");
}

}  // namespace wildsplat
