#pragma once

#include "core/bulk.h"

namespace wildsplat::cpu {

// Room for `count` elements in a buffer that only ever grows.
template <typename T>
T* reuse(Array<T>& buffer, int64_t count) {
  if (buffer.size() < count) buffer = bulk_array<T>({count + count / 8});
  return buffer.data();
}

}  // namespace wildsplat::cpu
