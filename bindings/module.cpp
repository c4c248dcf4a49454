#include "casters.h"
#include "wildsplat/error.h"
#include "wildsplat/thread_pool.h"

void bind_cuda(py::module_& module);
void bind_engine(py::module_& module);
void bind_files(py::module_& module);
void bind_pipeline(py::module_& module);
void bind_render(py::module_& module);
void bind_solver(py::module_& module);
void bind_voxel_decoder(py::module_& module);

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const wildsplat::Error& error) {
      // Messages quote paths and file contents, which need not be UTF-8.
      const py::object message = py::bytes(error.what()).attr("decode")("utf-8", "replace");
      py::set_error(py::module_::import("wildsplat_sdk.errors").attr("WildSplatError"), message);
    }
  });
  module.def("resolve_threads", &wildsplat::resolve_threads);
  module.def("check_shapes", [](const wildsplat::Gaussians& value) { value.check_shapes(); });
  bind_cuda(module);
  bind_engine(module);
  bind_files(module);
  bind_pipeline(module);
  bind_render(module);
  bind_solver(module);
  bind_voxel_decoder(module);
}
