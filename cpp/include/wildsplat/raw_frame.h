#pragma once

#include <cstdint>

#include "wildsplat/array.h"

namespace wildsplat {

// The bytes of one pixel. An X is padding or alpha, and is not read.
enum class PixelFormat { kRgb, kBgr, kRgbx, kBgrx, kGrey };

// An 8-bit sRGB image in memory that the caller owns, such as a cv::Mat or a sensor_msgs Image.
struct RawFrame {
  const uint8_t* pixels = nullptr;
  int width = 0, height = 0;
  int64_t stride = 0;  // bytes from one row to the next; 0 if they are packed
  PixelFormat format = PixelFormat::kRgb;
  // Optionally a byte for each pixel, which is 0 where the frame is to be ignored.
  const uint8_t* mask = nullptr;
  int64_t mask_stride = 0;
};

// Copies the frame, so that its memory may be reused at once.
Photo to_photo(const RawFrame& frame);

}  // namespace wildsplat
