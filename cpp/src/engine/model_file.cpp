#include "engine/model_file.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "wildsplat/error.h"

namespace wildsplat {

ModelFile::ModelFile(const std::filesystem::path& folder, std::string file_name)
    : name(std::move(file_name)), path(folder / name) {
  if (std::filesystem::path(name).has_parent_path()) {
    throw Error("The manifest names '", name, "', but may name only files beside itself.");
  }
  std::error_code error;
  size = std::filesystem::file_size(path, error);  // fails on all but a regular file
  if (!error && size > 0) {
    std::FILE* file = std::fopen(path.c_str(), "rb");
    void* start = file ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file), 0) : MAP_FAILED;
    if (start == MAP_FAILED) {
      error.assign(errno, std::generic_category());
    } else {
      bytes.reset(static_cast<char*>(start), [length = size](char* at) { munmap(at, length); });
    }
    if (file) std::fclose(file);
  }
  if (error) {
    throw Error("Cannot read ", name, " (", error.message(), "). Give a complete model folder.");
  }
}

}  // namespace wildsplat
