#pragma once

#include <string>

namespace wildsplat {

// As 87 for 8.7. Throws unless the NVIDIA driver has this device. GPU libraries can crash where
// there is none, so ask before loading any.
int compute_capability(int gpu);

// As "1.7.1", of the TensorRT library that the loader finds under this name.
std::string tensorrt_version(const char* library);

}  // namespace wildsplat
