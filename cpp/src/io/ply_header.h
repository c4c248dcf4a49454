#pragma once

#include <array>
#include <cstdint>
#include <istream>
#include <string>
#include <vector>

namespace wildsplat {

// The header comment that holds Gaussians::origin, as three decimal numbers.
inline constexpr char kOriginComment[] = "wildsplat_origin";

// `prefix` with 0, 1, ... after it.
std::vector<std::string> numbered(const std::string& prefix, int count);

// The properties of a Gaussian in their usual order, normals aside. f_rest runs channel by channel.
std::vector<std::string> ply_property_names(int bands);

struct PlyProperty {
  std::string name;
  int64_t offset;  // in bytes, within a row
  int size;
  float (*read)(const char*);

  float in(const char* row) const { return read(row + offset); }
};

struct PlyElement {
  std::string name;
  int64_t count = 0, row_size = 0;
  int64_t start = 0;  // in the file; set by PlyTables
  bool has_list = false;
  std::vector<PlyProperty> properties{};

  // Null if there is none.
  const PlyProperty* find(const std::string& property) const;
};

struct PlyHeader {
  std::string format;
  std::vector<PlyElement> elements;
  std::array<double, 3> origin{};
};

// Leaves `file` at the first byte of data. Its errors complete the sentence "Cannot load x: ...".
PlyHeader read_ply_header(std::istream& file);

}  // namespace wildsplat
