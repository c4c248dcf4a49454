#include "casters.h"
#include "wildsplat/harmonics.h"
#include "wildsplat/ply.h"
#include "wildsplat/reconstructor.h"
#include "wildsplat/replacing_file.h"

using namespace wildsplat;

void bind_files(py::module_& module) {
  module.attr("MAX_GAUSSIANS_IN_FILE") = kMaxGaussiansInFile;
  module.attr("MAX_PHOTOS") = kMaxPhotos;
  module.def("harmonics_rotation", &harmonics_rotation);
  module.def("bands_to_save", &bands_to_save, release_gil());
  module.def("load_ply", &load_ply, release_gil());
  module.def(
      "save_ply",
      [](const Gaussians& gaussians, const std::filesystem::path& path, int max_sh_degree) {
        save_ply(gaussians, path, {max_sh_degree});
      },
      release_gil());

  py::class_<ReplacingFile>(module, "ReplacingFile")
      .def(py::init<const std::filesystem::path&>())
      .def_property_readonly("scratch", &ReplacingFile::scratch)
      .def("commit", &ReplacingFile::commit, release_gil())
      .def("discard", &ReplacingFile::discard)
      .def("fail", &ReplacingFile::fail);
}
