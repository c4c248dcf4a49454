// The .ply reader, plain and compressed. Whatever loads must survive being saved.
#include "wildsplat/ply.h"

#include "scratch.h"
#include "wildsplat/error.h"

using namespace wildsplat;

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  Gaussians gaussians;
  try {
    gaussians = load_ply(write_scratch("in.ply", {data, size}));
  } catch (const Error&) {
    return 0;
  }
  gaussians.check_shapes();
  if (gaussians.size() > int64_t(size)) std::abort();
  try {
    bands_to_save(gaussians, kMaxShDegree);
  } catch (const Error&) {
    return 0;
  }
  const auto copy = write_scratch("out.ply", "");
  save_ply(gaussians, copy, {kMaxShDegree});
  if (!std::ranges::equal(load_ply(copy).sh, gaussians.sh)) std::abort();
  return 0;
}
