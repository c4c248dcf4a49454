#include "io/ply_header.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <sstream>

#include "wildsplat/error.h"

namespace wildsplat {
namespace {

constexpr int kMaxHeaderBytes = 1 << 18;

template <typename T>
PlyProperty typed() {
  return {"", 0, sizeof(T), [](const char* bytes) {
            T value;
            std::memcpy(&value, bytes, sizeof value);
            return float(value);
          }};
}

// False if the line is malformed.
bool add_property(std::istream& words, PlyElement& element) {
  static const std::map<std::string, PlyProperty> kTypes{
      {"char", typed<int8_t>()},     {"int8", typed<int8_t>()},     {"uchar", typed<uint8_t>()},
      {"uint8", typed<uint8_t>()},   {"short", typed<int16_t>()},   {"int16", typed<int16_t>()},
      {"ushort", typed<uint16_t>()}, {"uint16", typed<uint16_t>()}, {"int", typed<int32_t>()},
      {"int32", typed<int32_t>()},   {"uint", typed<uint32_t>()},   {"uint32", typed<uint32_t>()},
      {"float", typed<float>()},     {"float32", typed<float>()},   {"double", typed<double>()},
      {"float64", typed<double>()}};
  std::string type, name;
  if (!(words >> type >> name)) return false;
  if (type == "list") return element.has_list = true;
  if (!kTypes.contains(type)) return false;
  PlyProperty& property = element.properties.emplace_back(kTypes.at(type));
  property.name = name;
  property.offset = element.row_size;
  element.row_size += property.size;
  return true;
}

bool parse_line(const std::string& keyword, std::istream& words, PlyHeader& header) {
  if (keyword == "format") return bool(words >> header.format);
  if (keyword == "property") {
    return !header.elements.empty() && add_property(words, header.elements.back());
  }
  if (keyword == "element") {
    PlyElement& element = header.elements.emplace_back();
    return words >> element.name >> element.count && element.count >= 0;
  }
  if (std::string topic; keyword == "comment" && words >> topic && topic == kOriginComment) {
    return bool(words >> header.origin[0] >> header.origin[1] >> header.origin[2]);
  }
  return keyword == "comment" || keyword == "obj_info" || keyword.empty();
}

}  // namespace

const PlyProperty* PlyElement::find(const std::string& property) const {
  const auto found = std::ranges::find(properties, property, &PlyProperty::name);
  return found == properties.end() ? nullptr : &*found;
}

std::vector<std::string> numbered(const std::string& prefix, int count) {
  std::vector<std::string> names;
  for (int i = 0; i < count; ++i) names.push_back(prefix + std::to_string(i));
  return names;
}

std::vector<std::string> ply_property_names(int bands) {
  std::vector<std::string> names{"x", "y", "z"};
  const auto add = [&](const std::string& prefix, int count) {
    std::ranges::move(numbered(prefix, count), std::back_inserter(names));
  };
  add("f_dc_", 3);
  add("f_rest_", 3 * (bands - 1));
  names.push_back("opacity");
  add("scale_", 3);
  add("rot_", 4);
  return names;
}

PlyHeader read_ply_header(std::istream& file) {
  std::string start(kMaxHeaderBytes, '\0');
  start.resize(file.read(start.data(), start.size()).gcount());
  file.clear();
  if (!start.starts_with("ply\n") && !start.starts_with("ply\r\n")) {
    throw Error("it is not a .ply file. Export the scene as a 3D Gaussian splatting .ply.");
  }
  std::istringstream lines(start);
  std::string line;
  std::getline(lines, line);
  PlyHeader header;
  while (std::getline(lines, line) && !lines.eof()) {
    std::istringstream words(line);
    words.imbue(std::locale::classic());
    std::string keyword;
    words >> keyword;
    if (keyword == "end_header") {
      file.seekg(lines.tellg());
      return header;
    }
    if (!parse_line(keyword, words, header)) {
      throw Error("its header is damaged at \"", line.substr(0, 60).c_str(),
                  "\". Export it again.");
    }
  }
  throw Error("its header does not end within ", start.size(),
              " bytes, so it is cut off or damaged. Copy or export it again.");
}

}  // namespace wildsplat
