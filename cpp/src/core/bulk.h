// Memory for a million items, whose first touch would cost more than the work done on them.
#pragma once

#include <sys/mman.h>

#include <memory>

#include "wildsplat/array.h"

namespace wildsplat {

inline void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = 2 << 20;
  if (std::align(kHugePage, kHugePage, data, bytes))
    madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

template <typename T = float>
Array<T> bulk_array(Shape shape) {
  Array<T> array(std::move(shape));
  prefer_huge_pages(array.data(), array.size() * sizeof(T));
  return array;
}

// A vector that is given only a size leaves its items unset, so that many threads can fill it.
template <typename T>
struct BulkAllocator {
  using value_type = T;

  T* allocate(size_t count) {
    T* data = std::allocator<T>().allocate(count);
    prefer_huge_pages(data, count * sizeof(T));
    return data;
  }
  void deallocate(T* data, size_t count) { std::allocator<T>().deallocate(data, count); }
  void construct(T*) {}
  bool operator==(const BulkAllocator&) const = default;
};

}  // namespace wildsplat
