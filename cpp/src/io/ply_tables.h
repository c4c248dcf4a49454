#pragma once

#include <functional>

#include "io/ply_header.h"
#include "wildsplat/gaussians.h"

namespace wildsplat {

// The elements of a binary .ply. Its errors complete the sentence "Cannot load x: ...".
class PlyTables {
 public:
  // Refuses a header that disagrees with `size`, before any row is read.
  PlyTables(std::istream& file, int64_t size);

  const PlyHeader& header() const { return header_; }
  // Null if there is none.
  const PlyElement* find(const std::string& name) const;
  void for_each_row(const PlyElement& element,
                    const std::function<void(int64_t, const char*)>& visit) const;

 private:
  std::istream& file_;
  PlyHeader header_;
};

// The properties with these names, in this order. `if_missing` follows the name of one that is not.
std::vector<PlyProperty> find_columns(const PlyElement& element,
                                      const std::vector<std::string>& names,
                                      const char* if_missing);

// How many bands of SH the element's f_rest properties make, with the constant band.
int count_bands(const PlyElement& element);

// With their values unset.
Gaussians allocate_gaussians(int64_t count, int bands);

}  // namespace wildsplat
