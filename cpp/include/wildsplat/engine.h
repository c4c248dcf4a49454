#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <stop_token>
#include <string>
#include <variant>

#include "wildsplat/array.h"
#include "wildsplat/device_array.h"
#include "wildsplat/error.h"

namespace wildsplat {

using Tensor =
    std::variant<Array<float>, Array<int64_t>, Array<int32_t>, Array<uint8_t>, DeviceArray>;

// For a tensor that may be on a device, what Array's members of the same names do.
inline const Shape& shape_of(const Tensor& tensor) {
  return std::visit([](const auto& array) -> const Shape& { return array.shape(); }, tensor);
}
inline Tensor reshaped(const Tensor& tensor, const Shape& shape) {
  return std::visit([&](const auto& array) -> Tensor { return array.reshaped(shape); }, tensor);
}
inline Tensor slice(const Tensor& tensor, int64_t index) {
  return std::visit([&](const auto& array) -> Tensor { return array.slice(index); }, tensor);
}

// An engine's inputs or outputs by name: `engine.run({{"image", image}}).get("tokens")`.
struct Tensors : std::map<std::string, Tensor> {
  using map::map;

  template <typename T = float>
  Array<T> get(const std::string& name) const {
    const auto found = find(name);
    if (found == end() || !std::holds_alternative<Array<T>>(found->second)) {
      throw Error("There is no tensor '", name,
                  "' of the expected type. Use a model that was exported for this version.");
    }
    return std::get<Array<T>>(found->second);
  }
};

struct RunOptions {
  // Outputs that only go on to other engines. A GPU engine returns these as DeviceArrays.
  std::set<std::string> keep{};
  // A request ends the call early with an Error, on backends that can stop.
  std::stop_token stop{};
};

// One network, ready to run on some backend.
class Engine {
 public:
  virtual ~Engine() = default;

  // Returns every output. Copies no array, and may be called from several threads at once.
  virtual Tensors run(const Tensors& inputs) const = 0;
  virtual Tensors run_with(const Tensors& inputs, const RunOptions&) const { return run(inputs); }
};

}  // namespace wildsplat
