#include "wildsplat/engine.h"

#include "casters.h"
#include "wildsplat/model.h"

using namespace wildsplat;
using std::filesystem::path;

namespace {

// Holds whatever a Python engine keeps its elements in.
struct PythonStorage final : DeviceArray::Storage {
  explicit PythonStorage(py::object held) : owner(std::move(held)) {}
  ~PythonStorage() override {
    py::gil_scoped_acquire gil;
    owner = py::object();
  }

  py::object owner;
};

Tensors tensors_from(const py::handle& object) {
  py::detail::make_caster<Tensors::map> caster;
  if (!caster.load(object, /*convert=*/true)) {
    throw Error("An engine takes and returns a dict of NumPy arrays by name.");
  }
  const auto& tensors = static_cast<Tensors::map&>(caster);
  return Tensors(tensors.begin(), tensors.end());
}

// An engine written in Python. The pipeline calls it from its own threads.
class PythonEngine final : public Engine, public py::trampoline_self_life_support {
 public:
  Tensors run(const Tensors& inputs) const override {
    py::gil_scoped_acquire gil;
    const py::function plain = method("run");
    if (!plain) throw Error("A subclass of Engine must define run(self, inputs).");
    return tensors_from(plain(to_python(inputs)));
  }

  Tensors run_with(const Tensors& inputs, const RunOptions& options) const override {
    py::gil_scoped_acquire gil;
    const py::function keeping = method("run_keeping");
    return keeping ? tensors_from(keeping(to_python(inputs), options.keep)) : run(inputs);
  }

 private:
  static py::object to_python(const Tensors::map& tensors) {
    return py::cast(tensors, py::return_value_policy::copy);
  }

  py::function method(const char* name) const {
    return py::get_override(static_cast<const Engine*>(this), name);
  }
};

Tensors::map run_keeping(const Engine& engine, const py::object& inputs,
                         std::set<std::string> keep) {
  const Tensors given = tensors_from(inputs);
  py::gil_scoped_release released;
  return engine.run_with(given, {.keep = std::move(keep)});
}

}  // namespace

void bind_engine(py::module_& module) {
  py::class_<DeviceArray>(module, "DeviceArray")
      .def(py::init([](Shape shape, py::object owner) {
             return DeviceArray(std::move(shape),
                                std::make_shared<PythonStorage>(std::move(owner)));
           }),
           "shape"_a, "owner"_a)
      .def_property_readonly("shape", &DeviceArray::shape)
      .def_property_readonly("offset", &DeviceArray::offset)
      .def_property_readonly("owner",
                             [](const DeviceArray& array) {
                               const auto* own =
                                   dynamic_cast<const PythonStorage*>(array.storage());
                               if (!own) throw foreign_device_array();
                               return own->owner;
                             })
      .def("__getitem__", [](const DeviceArray& array, int64_t index) {
        if (array.shape().empty() || index < 0 || index >= array.shape()[0])
          throw py::index_error();
        return array.slice(index);
      });

  py::classh<Engine, PythonEngine>(module, "Engine")
      .def(py::init_alias<>())
      .def(
          "run",
          [](const Engine& engine, const py::object& inputs) {
            return run_keeping(engine, inputs, {});
          },
          "inputs"_a)
      .def("run_keeping", &run_keeping, "inputs"_a, "keep"_a);
  module.def("checked_engine", &checked_engine);

  module.def("compute_capability", &compute_capability);
  module.def("tensorrt_target", [](int gpu, const std::optional<path>& tensorrt_rtx) {
    const auto target = tensorrt_target({.gpu = gpu, .tensorrt_rtx = tensorrt_rtx.value_or("")});
    return std::tuple(target.library, target.version, target.capability);
  });

  py::class_<OnePass>(module, "OnePass")
      .def(py::init<int64_t, double, bool>(), "area"_a, "bytes_per_pixel"_a,
           "takes_cameras"_a = false)
      .def_readonly("takes_cameras", &OnePass::takes_cameras)
      .def_readonly("area", &OnePass::area)
      .def_readonly("bytes_per_pixel", &OnePass::bytes_per_pixel);

  py::class_<Model, std::shared_ptr<Model>>(module, "Model")
      .def(py::init([](const path& folder, const path& onnxruntime, int threads,
                       std::optional<int> gpu, const std::optional<path>& plans,
                       const std::optional<path>& tensorrt_rtx) {
             const Backend backend = plans ? Backend::kTensorRt : Backend::kOnnxRuntime;
             py::gil_scoped_release released;
             return std::make_shared<Model>(
                 folder, ModelOptions{onnxruntime, threads, gpu, backend, plans.value_or(""),
                                      tensorrt_rtx.value_or("")});
           }),
           "folder"_a, py::kw_only(), "onnxruntime"_a, "threads"_a = 0, "gpu"_a = py::none(),
           "plans"_a = py::none(), "tensorrt_rtx"_a = py::none())
      .def(
          py::init<std::string, std::string, Engines, std::optional<OnePass>, std::optional<int>>(),
          py::kw_only(), "name"_a, "licence"_a, "engines"_a, "one_pass"_a = py::none(),
          "gpu"_a = py::none())
      .def_property_readonly("gpu", &Model::gpu)
      .def_property_readonly("name", &Model::name)
      .def_property_readonly("licence", &Model::licence)
      .def_property_readonly("one_pass", &Model::one_pass)
      .def_property_readonly("engines", &Model::engines)
      .def("has", &Model::has, "engine"_a)
      .def(
          "engine",
          [](const Model& model, const std::string& name) {
            model.engine(name);  // refuses an unknown name
            return model.engines().at(name);
          },
          "name"_a);
}
