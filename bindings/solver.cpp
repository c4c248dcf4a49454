#include "casters.h"
#include "wildsplat/bundle_adjustment.h"

using namespace wildsplat;

void bind_solver(py::module_& module) {
  py::class_<Observations>(module, "Observations")
      .def(py::init<Array<int32_t>, Array<int32_t>, Array<double>, Array<double>>(), "points"_a,
           "cameras"_a, "pixels"_a, "sigmas"_a);
  py::class_<CameraPrior>(module, "CameraPrior")
      .def(py::init<bool, int, double, double>(), "fixed"_a, "lens"_a, "focal"_a, "focal_sigma"_a);
  module.def(
      "adjust_bundle",
      [](const std::vector<Camera>& cameras, const Array<double>& points, const Observations& seen,
         const std::vector<CameraPrior>& priors, int max_iterations, double tolerance,
         const std::function<void()>& each_step) {
        const auto [bundle, cost] =
            adjust_bundle({cameras, points}, seen, priors, max_iterations, tolerance, each_step);
        return std::tuple(bundle.cameras, bundle.points, cost);
      },
      release_gil());
  module.def("triangulate", &triangulate, release_gil());
  module.def(
      "reprojection_errors",
      [](const std::vector<Camera>& cameras, const Array<double>& points,
         const Observations& seen) { return reprojection_errors({cameras, points}, seen); },
      release_gil());
}
