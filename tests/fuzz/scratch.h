#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string_view>

// Writes a file in the folder that `run` made for this fuzzer, and returns its path.
inline std::filesystem::path write_scratch(const char* name, std::string_view content) {
  const auto path = std::filesystem::path(std::getenv("FUZZ_SCRATCH")) / name;
  std::ofstream(path, std::ios::binary) << content;
  return path;
}
