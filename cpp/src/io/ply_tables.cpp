#include "io/ply_tables.h"

#include <bit>

#include "wildsplat/error.h"
#include "wildsplat/ply.h"

namespace wildsplat {

static_assert(std::endian::native == std::endian::little);

PlyTables::PlyTables(std::istream& file, int64_t size)
    : file_(file), header_(read_ply_header(file)) {
  if (header_.format != "binary_little_endian") {
    throw Error("its format is '", header_.format,
                "', but splat files are binary_little_endian. Export it in that format.");
  }
  auto& elements = header_.elements;
  // Past a list, rows differ in size, so nothing can be found without reading it all.
  const bool whole = std::ranges::none_of(elements, &PlyElement::has_list);
  elements.erase(std::ranges::find_if(elements, &PlyElement::has_list), elements.end());
  int64_t offset = file.tellg();
  for (PlyElement& element : elements) {
    if (element.row_size > 0 && element.count > (size - offset) / element.row_size) {
      throw Error("its header declares ", element.count, " '", element.name,
                  "' rows, but the file holds only ", (size - offset) / element.row_size,
                  ", so it is cut off or damaged. Copy or export it again.");
    }
    element.start = offset;
    offset += element.count * element.row_size;
  }
  if (whole && !elements.empty() &&
      size - offset >= std::max<int64_t>(elements.back().row_size, 3)) {
    throw Error("it holds ", size - offset,
                " more bytes than its header declares, so it is damaged. Export it again.");
  }
}

const PlyElement* PlyTables::find(const std::string& name) const {
  const auto found = std::ranges::find(header_.elements, name, &PlyElement::name);
  return found == header_.elements.end() ? nullptr : &*found;
}

void PlyTables::for_each_row(const PlyElement& element,
                             const std::function<void(int64_t, const char*)>& visit) const {
  constexpr int64_t kBytesPerRead = 1 << 18;
  if (element.row_size == 0) return;
  const int64_t most = std::min(element.count, kBytesPerRead / element.row_size + 1);
  std::vector<char> bytes(most * element.row_size);
  file_.seekg(element.start);
  for (int64_t first = 0; first < element.count; first += most) {
    const int64_t rows = std::min(most, element.count - first);
    if (!file_.read(bytes.data(), rows * element.row_size)) {
      throw Error("reading failed partway. Check the disk, and that nothing is writing the file.");
    }
    for (int64_t i = 0; i < rows; ++i) visit(first + i, &bytes[i * element.row_size]);
  }
}

std::vector<PlyProperty> find_columns(const PlyElement& element,
                                      const std::vector<std::string>& names,
                                      const char* if_missing) {
  std::vector<PlyProperty> columns;
  for (const std::string& name : names) {
    const PlyProperty* found = element.find(name);
    if (!found) throw Error("its '", element.name, "' rows have no '", name, "', ", if_missing);
    columns.push_back(*found);
  }
  return columns;
}

int count_bands(const PlyElement& element) {
  const auto rest = std::ranges::count_if(
      element.properties, [](const PlyProperty& p) { return p.name.starts_with("f_rest_"); });
  for (int side = 1; side <= kMaxShDegree + 1; ++side) {
    if (rest == 3 * (side * side - 1)) return side * side;
  }
  throw Error("it has ", rest, " f_rest properties. Export it at an SH degree from 0 to ",
              kMaxShDegree, ", which gives 0, 9, 24, 45 or 72.");
}

Gaussians allocate_gaussians(int64_t count, int bands) {
  if (count > kMaxGaussiansInFile) {
    throw Error("it has ", count, " Gaussians, and the limit is ", kMaxGaussiansInFile,
                ". Split or decimate the scene.");
  }
  try {
    return {Array<float>({count, 3}), Array<float>({count, 4}), Array<float>({count, 3}),
            Array<float>({count}), Array<float>({count, bands, 3})};
  } catch (const std::bad_alloc&) {
    throw Error("its ", count, " Gaussians do not fit in memory. Split or decimate the scene.");
  }
}

}  // namespace wildsplat
