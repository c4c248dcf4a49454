#include "engine/signature.h"

#include "core/shape_text.h"
#include "engine/tensor_types.h"

namespace wildsplat {
namespace {

class CheckedEngine final : public Engine {
 public:
  CheckedEngine(std::string name, Signature signature, std::shared_ptr<const Engine> backend)
      : name_(std::move(name)), signature_(std::move(signature)), backend_(std::move(backend)) {}

  Tensors run(const Tensors& inputs) const override { return run_with(inputs, {}); }

  Tensors run_with(const Tensors& inputs, const RunOptions& options) const override {
    for (const auto& [input, tensor] : inputs) {
      if (!signature_.inputs.contains(input)) refuse(input, "is unknown. Leave it out");
    }
    std::map<std::string, int64_t> sizes;
    for (const auto& [input, wanted] : signature_.inputs) {
      if (wanted.optional && !inputs.contains(input)) continue;
      if (!inputs.contains(input)) refuse(input, "is missing");
      const Tensor& given = inputs.at(input);
      if (type_of(given).name != wanted.type) {
        refuse(input, "must be ", wanted.type, ", not ", type_of(given).name);
      }
      check_shape(input, shape_of(given), wanted.shape, sizes);
    }
    return backend_->run_with(inputs, options);
  }

 private:
  // `sizes` holds the named axes that have been met so far.
  void check_shape(const std::string& input, const Shape& shape,
                   const std::vector<Signature::Axis>& wanted,
                   std::map<std::string, int64_t>& sizes) const {
    const auto needs = [&](const auto&... what) {
      refuse(input, "has shape ", shape_text(shape), ", but needs ", what...);
    };
    if (shape.size() != wanted.size()) needs(wanted.size(), " axes");
    for (size_t i = 0; i < shape.size(); ++i) {
      if (const auto* fixed = std::get_if<int64_t>(&wanted[i])) {
        if (shape[i] != *fixed) needs(*fixed, " on axis ", i);
        continue;
      }
      const auto& axis = std::get<std::string>(wanted[i]);
      const auto [min, max, step] = signature_.axes.at(axis);
      if (shape[i] < min || shape[i] > max || (shape[i] - min) % step != 0) {
        needs("'", axis, "' (axis ", i, ") from ", min, " to ", max, " in steps of ", step);
      }
      const int64_t size = sizes.try_emplace(axis, shape[i]).first->second;
      if (shape[i] != size) needs("'", axis, "' (axis ", i, ") to be ", size, " as elsewhere");
    }
  }

  template <typename... Parts>
  [[noreturn]] void refuse(const std::string& input, const Parts&... reason) const {
    throw Error("Input '", input, "' of the ", name_, " engine ", reason..., ".");
  }

  const std::string name_;
  const Signature signature_;
  const std::shared_ptr<const Engine> backend_;
};

}  // namespace

std::unique_ptr<Engine> with_signature(std::string name, Signature signature,
                                       std::shared_ptr<const Engine> backend) {
  for (const auto& [input, wanted] : signature.inputs) {
    for (const auto& size : wanted.shape) {
      const auto* axis = std::get_if<std::string>(&size);
      if (axis && (!signature.axes.contains(*axis) || signature.axes[*axis].step < 1)) {
        throw Error("The manifest has no valid range for '", *axis, "'. Export the model again.");
      }
    }
  }
  return std::make_unique<CheckedEngine>(std::move(name), std::move(signature), std::move(backend));
}

}  // namespace wildsplat
