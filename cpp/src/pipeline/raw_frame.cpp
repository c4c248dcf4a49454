#include "wildsplat/raw_frame.h"

#include <array>

#include "wildsplat/error.h"

namespace wildsplat {
namespace {

constexpr int kMaxSide = 16384;

struct Packing {
  int bytes;
  std::array<int, 3> offsets;  // of red, green and blue
};
// In the order of PixelFormat.
constexpr std::array<Packing, 5> kPackings = {
    {{3, {0, 1, 2}}, {3, {2, 1, 0}}, {4, {0, 1, 2}}, {4, {2, 1, 0}}, {1, {0, 0, 0}}}};

int64_t checked_stride(const char* name, int64_t stride, int64_t packed) {
  if (stride == 0 || stride >= packed) return std::max(stride, packed);
  throw Error("A frame's ", name, " is ", stride, ", but its rows take ", packed,
              " bytes. Give it in bytes, or 0 for packed rows.");
}

}  // namespace

Photo to_photo(const RawFrame& frame) {
  const int64_t width = frame.width, height = frame.height;
  if (!frame.pixels || std::min(width, height) < 1 || std::max(width, height) > kMaxSide) {
    throw Error("A frame needs pixels, and from 1 to ", kMaxSide, " of them a side, not ", width,
                "x", height, ".");
  }
  if (size_t(frame.format) >= kPackings.size())
    throw Error("A frame's format must be one of PixelFormat's, not ", int(frame.format), ".");
  const auto& [bytes, offsets] = kPackings[size_t(frame.format)];
  const int64_t stride = checked_stride("stride", frame.stride, bytes * width);
  const int64_t mask_stride = checked_stride("mask_stride", frame.mask_stride, width);

  Photo photo({height, width, frame.mask ? 4 : 3});
  uint8_t* out = photo.data();
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      for (const int offset : offsets) *out++ = frame.pixels[y * stride + x * bytes + offset];
      if (frame.mask) *out++ = frame.mask[y * mask_stride + x] ? 255 : 0;
    }
  }
  return photo;
}

}  // namespace wildsplat
