#pragma once

#include <string>

namespace wildsplat {

// As "1.7.1", of the TensorRT library that the loader finds under this name.
std::string tensorrt_version(const char* library);

}  // namespace wildsplat
