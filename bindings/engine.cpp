#include "wildsplat/engine.h"

#include "casters.h"
#include "wildsplat/model.h"

using namespace wildsplat;

namespace {

// An engine written in Python. The pipeline calls it from its own threads.
class PythonEngine final : public Engine, public py::trampoline_self_life_support {
 public:
  Tensors run(const Tensors& inputs) const override {
    py::gil_scoped_acquire gil;
    const py::function override = py::get_override(static_cast<const Engine*>(this), "run");
    if (!override) throw Error("A subclass of Engine must define run(self, inputs).");
    const py::object outputs = override(static_cast<const Tensors::map&>(inputs));
    py::detail::make_caster<Tensors::map> caster;
    if (!caster.load(outputs, /*convert=*/true)) {
      throw Error("An engine's run must return a dict of NumPy arrays by name.");
    }
    const auto& tensors = static_cast<Tensors::map&>(caster);
    return Tensors(tensors.begin(), tensors.end());
  }
};

}  // namespace

void bind_engine(py::module_& module) {
  py::classh<Engine, PythonEngine>(module, "Engine")
      .def(py::init_alias<>())
      .def(
          "run",
          [](const Engine& engine, const Tensors::map& inputs) -> Tensors::map {
            return engine.run(Tensors(inputs.begin(), inputs.end()));
          },
          "inputs"_a, release_gil());

  py::class_<OnePass>(module, "OnePass")
      .def(py::init<int64_t, double>(), "area"_a, "bytes_per_pixel"_a)
      .def_readonly("area", &OnePass::area)
      .def_readonly("bytes_per_pixel", &OnePass::bytes_per_pixel);

  py::class_<Model, std::shared_ptr<Model>>(module, "Model")
      .def(py::init([](const std::filesystem::path& folder,
                       const std::filesystem::path& onnxruntime, int threads) {
             py::gil_scoped_release released;
             return std::make_shared<Model>(folder, ModelOptions{onnxruntime, threads});
           }),
           "folder"_a, py::kw_only(), "onnxruntime"_a, "threads"_a = 0)
      .def(py::init<std::string, std::string, Engines, std::optional<OnePass>>(), py::kw_only(),
           "name"_a, "licence"_a, "engines"_a, "one_pass"_a = py::none())
      .def_property_readonly("name", &Model::name)
      .def_property_readonly("licence", &Model::licence)
      .def_property_readonly("one_pass", &Model::one_pass)
      .def_property_readonly("engines", &Model::engines)
      .def("has", &Model::has, "engine"_a)
      .def("engine", &Model::engine, "name"_a, py::return_value_policy::reference_internal);
}
