#include "wildsplat/voxel_decoder.h"

#include "casters.h"

using namespace wildsplat;

void bind_voxel_decoder(py::module_& module) {
  module.def(
      "voxel_tables",
      [](const Array<int32_t>& voxels) -> Tensors::map { return voxel_tables(voxels); },
      release_gil());
  module.def(
      "decode_draft",
      [](const Model& model, const Tensors::map& draft, int threads) {
        const auto [gaussians, sources, voxels, owners] =
            decode_draft(model, Tensors(draft.begin(), draft.end()), threads);
        return std::tuple(gaussians, sources, voxels, owners);
      },
      release_gil());
}
