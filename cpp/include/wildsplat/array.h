#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

namespace wildsplat {

using Shape = std::vector<int64_t>;

// A contiguous row-major array. Copies share their elements, so scenes, engines and NumPy pass
// large arrays around for free. Write only to an array that you have just made.
template <typename T>
class Array {
 public:
  using value_type = T;

  Array() : shape_{0} {}
  // Leaves the elements uninitialised.
  explicit Array(Shape shape) : shape_(std::move(shape)), size_(count(shape_)) {
    data_ = std::shared_ptr<T>(new T[size_], std::default_delete<T[]>());
  }
  Array(Shape shape, T value) : Array(std::move(shape)) { std::fill(begin(), end(), value); }
  // Views memory that `owner` keeps alive.
  Array(Shape shape, T* data, std::shared_ptr<void> owner)
      : shape_(std::move(shape)), size_(count(shape_)), data_(std::move(owner), data) {}

  const Shape& shape() const { return shape_; }
  int64_t dim(size_t axis) const { return shape_[axis]; }
  int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  T* data() { return data_.get(); }
  const T* data() const { return data_.get(); }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  T& operator[](int64_t index) { return data()[index]; }
  const T& operator[](int64_t index) const { return data()[index]; }

  // The sub-array at `index` of the first axis, sharing its elements.
  Array slice(int64_t index) const {
    Shape rest(shape_.begin() + 1, shape_.end());
    return Array(rest, data_.get() + index * count(rest), data_);
  }
  // The same for the range [first, last) of the first axis.
  Array slice(int64_t first, int64_t last) const {
    Shape part = shape_;
    part[0] = last - first;
    return Array(part, slice(first).data(), data_);
  }
  // The same elements under another shape of equal size.
  Array reshaped(Shape shape) const { return Array(std::move(shape), data_.get(), data_); }
  Array clone() const {
    Array copy(shape_);
    std::copy(begin(), end(), copy.begin());
    return copy;
  }

 private:
  static int64_t count(const Shape& shape) {
    return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
  }

  Shape shape_;
  int64_t size_ = 0;
  std::shared_ptr<T> data_;
};

// An upright sRGB photo, [height, width, 3]. A Reconstructor also takes a fourth channel, which is
// below 128 where the photo is to be ignored. Give such pixels colours like those around them.
using Photo = Array<uint8_t>;

}  // namespace wildsplat
