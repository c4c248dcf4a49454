#include "casters.h"
#include "wildsplat/reconstructor.h"

using namespace wildsplat;

namespace {

// Python holds a Content as a dict of arrays, and a Look as tuples of Look::Part's members.
using LookParts =
    std::vector<std::tuple<Array<float>, Array<float>, float, std::string, Array<float>>>;

// Calls visit(key, array) for each of the content's arrays.
void each_array(Content& content, const auto& visit) {
  visit("tokens", content.patches.tokens);
  visit("colours", content.patches.colours);
  visit("cells", content.cells);
  visit("sheets", content.sheets);
  visit("sources", content.sources);
  visit("base_sh", content.base_sh);
  if (!content.branch) return;
  visit("branch/tokens", content.branch->tokens);
  visit("branch/images", content.branch->images);
  visit("branch/owners", content.branch->pooling.owners);
  visit("branch/shares", content.branch->pooling.shares);
  visit("branch/rotations", content.branch->pooling.rotations);
}

py::dict to_python(Content content) {
  py::dict arrays;
  each_array(content, [&](const char* key, const auto& array) { arrays[key] = array; });
  if (content.branch) {
    const std::string& name = content.branch->model;
    arrays["branch/model"] =
        py::array_t<uint8_t>(name.size(), reinterpret_cast<const uint8_t*>(name.data()));
  }
  return arrays;
}

Content content_from(const py::dict& arrays) {
  Content content;
  if (arrays.contains("branch/model")) {
    const auto name = arrays["branch/model"].cast<Array<uint8_t>>();
    content.branch.emplace().model.assign(name.begin(), name.end());
  }
  each_array(content,
             [&]<typename T>(const char* key, T& array) { array = arrays[key].cast<T>(); });
  return content;
}

// Python's side of a Refit, with plain dicts.
using PythonRefit = std::function<std::optional<Tensors::map>(const Tensors::map&,
                                                              const std::vector<PoseResidual>&)>;

void set_refit(ReconstructOptions& options, PythonRefit refit) {
  options.refit = [refit](const Tensors& inputs, const std::vector<PoseResidual>& residuals) {
    const std::optional<Tensors::map> outputs = refit(inputs, residuals);
    return outputs ? std::optional(Tensors(outputs->begin(), outputs->end())) : std::nullopt;
  };
}

Scene reconstruct(const Reconstructor& self, const std::vector<Photo>& photos,
                  const std::vector<Camera>& cameras, ReconstructOptions options,
                  const py::function& progress) {
  options.progress = [&](const std::string& stage, double done) {
    py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    progress(stage, done);
  };
  py::gil_scoped_release released;
  return self.reconstruct(photos, cameras, options);
}

Array<float> restyle(const Reconstructor& self, const py::dict& arrays, const LookParts& parts,
                     float strength) {
  const Content content = content_from(arrays);
  Look look;
  for (const auto& [tokens, colours, weight, model, reference] : parts)
    look.parts.push_back({{tokens, colours}, weight, model, reference});
  py::gil_scoped_release released;
  return self.restyle(content, look, strength);
}

LookParts look(const Reconstructor& self, const Photo& reference) {
  LookParts parts;
  for (const auto& [patches, weight, model, tokens] : self.look(reference).parts) {
    parts.emplace_back(patches.tokens, patches.colours, weight, model, tokens);
  }
  return parts;
}

}  // namespace

void bind_pipeline(py::module_& module) {
  py::enum_<Quality>(module, "Quality")
      .value("fast", Quality::kFast)
      .value("balanced", Quality::kBalanced)
      .value("best", Quality::kBest);

  py::class_<PoseResidual>(module, "PoseResidual")
      .def_readonly("turn", &PoseResidual::turn)
      .def_readonly("shift", &PoseResidual::shift)
      .def_readonly("relative_shift", &PoseResidual::relative_shift)
      .def_readonly("zoom", &PoseResidual::zoom);

  py::class_<ReconstructOptions>(module, "ReconstructOptions")
      .def(py::init([](Quality quality, std::optional<int64_t> max_gaussians) {
        ReconstructOptions options;
        options.quality = quality;
        options.max_gaussians = max_gaussians.value_or(options.max_gaussians);
        options.check();
        return options;
      }))
      .def_readwrite("check_cameras", &ReconstructOptions::check_cameras)
      .def("set_refit", &set_refit);

  py::class_<SceneView>(module, "SceneView")
      .def_readonly("reason", &SceneView::reason)
      .def_readonly("depth", &SceneView::depth)
      .def_readonly("confidence", &SceneView::confidence)
      .def_readonly("camera", &SceneView::camera)
      .def_readonly("residual", &SceneView::residual)
      .def_readonly("wrong_camera", &SceneView::wrong_camera);

  py::class_<Scene>(module, "Scene")
      .def_readonly("gaussians", &Scene::gaussians)
      .def_property_readonly("content", [](const Scene& scene) { return to_python(scene.content); })
      .def_readonly("views", &Scene::views)
      .def_readonly("timings", &Scene::timings)
      .def_readonly("pose_steps", &Scene::pose_steps);

  py::class_<Reconstructor>(module, "Reconstructor")
      .def(py::init<std::shared_ptr<Model>, int>())
      .def("reconstruct", &reconstruct)
      .def("look", &look, release_gil())
      .def("restyle", &restyle);
}
