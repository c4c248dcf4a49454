#include "engine/self_test.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "engine/json.h"
#include "engine/tensor_types.h"

namespace wildsplat {
namespace {

// The tensors of a safetensors file whose names start with `prefix`, named without it.
Tensors read_tensors(const ModelFile& file, std::string_view prefix) {
  const auto require = [&](bool holds) {
    if (!holds) throw Error("", file.name, " is not a safetensors file. Export the model again.");
  };
  uint64_t header_size;
  require(file.size >= sizeof header_size);
  std::memcpy(&header_size, file.bytes.get(), sizeof header_size);
  require(header_size <= file.size - sizeof header_size);
  const auto header = parse_json(file.view().substr(sizeof header_size, header_size));
  const size_t data_start = sizeof header_size + header_size, data_size = file.size - data_start;

  Tensors tensors;
  for (const auto& [name, entry] : header.items()) {
    if (!name.starts_with(prefix)) continue;
    const auto& type = type_with(&TensorType::safetensors, entry.at("dtype").get<std::string>());
    Shape shape;
    for (const Json& size : entry.at("shape")) shape.push_back(whole(size));
    const size_t offset = whole(entry.at("data_offsets").at(0));
    size_t bytes = type.bytes;
    for (const int64_t size : shape) {
      require(!__builtin_mul_overflow(bytes, size, &bytes) && bytes <= data_size);
    }
    require(offset <= data_size && bytes <= data_size - offset &&
            (data_start + offset) % type.bytes == 0);
    tensors[name.substr(prefix.size())] =
        type.view(shape, file.bytes.get() + data_start + offset, file.bytes);
  }
  return tensors;
}

template <typename T>
double relative_error(const Array<T>& actual, const Array<T>& expected) {
  if (actual.shape() != expected.shape()) return std::numeric_limits<double>::infinity();
  double error = 0, norm = std::numeric_limits<double>::min();
  for (int64_t i = 0; i < expected.size(); ++i) {
    error += std::pow(double(actual[i]) - double(expected[i]), 2);
    norm += std::pow(double(expected[i]), 2);
  }
  return std::sqrt(error / norm);
}

}  // namespace

void run_self_test(const Engine& engine, const ModelFile& stored, double tolerance) {
  const Tensors outputs = engine.run(read_tensors(stored, "input/"));
  for (const auto& entry : read_tensors(stored, "output/")) {
    const double error = std::visit(
        [&]<typename Stored>(const Stored&) {
          using T = typename Stored::value_type;
          return relative_error(outputs.get<T>(entry.first), std::get<Array<T>>(entry.second));
        },
        entry.second);
    if (!(error <= tolerance)) {
      throw Error(
          "The self-test in ", stored.name, " failed: '", entry.first, "' is off by ", error,
          ", and the limit is ", tolerance,
          ". It gives wrong answers here. Try another precision, backend or runtime version.");
    }
  }
}

}  // namespace wildsplat
