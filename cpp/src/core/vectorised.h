#pragma once

#include <cstdint>

// Marks a function whose `omp simd` loops are also compiled for AVX2, which is chosen at load time.
// It adds no fused multiply, so both copies round alike. The function must not throw or allocate:
// GCC does not unwind through it. On ARM the one copy uses NEON.
#if defined(__x86_64__) && defined(__GLIBC__) && defined(__clang__)
#define WILDSPLAT_VECTORISED __attribute__((target_clones("avx2", "default")))
#elif defined(__x86_64__) && defined(__GLIBC__)
#define WILDSPLAT_VECTORISED __attribute__((target_clones("avx2", "default"), flatten))
#else
#define WILDSPLAT_VECTORISED
#endif

namespace wildsplat {

// By value, unlike std::max and std::min, whose references keep a loop from being vectorised.
// Either gives `b` if `a` is NaN.
inline float larger(float a, float b) { return a > b ? a : b; }
inline float smaller(float a, float b) { return a < b ? a : b; }

}  // namespace wildsplat
