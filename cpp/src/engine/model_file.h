#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace wildsplat {

// A file of a model folder, mapped read-only.
struct ModelFile {
  // Refuses a name that has a directory part.
  ModelFile(const std::filesystem::path& folder, std::string file_name);

  std::string_view view() const { return {bytes.get(), size}; }

  std::string name;
  std::filesystem::path path;
  std::shared_ptr<char> bytes;
  size_t size = 0;
};

}  // namespace wildsplat
