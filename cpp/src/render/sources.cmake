set(cpu src/render/cpu)
target_sources(wildsplat PRIVATE src/render/view.cpp
  ${cpu}/dispatch.cpp ${cpu}/kernels_baseline.cpp ${cpu}/projected_scene.cpp ${cpu}/render.cpp
  ${cpu}/render_backward.cpp ${cpu}/credit.cpp)
set(refine src/render/refine)
target_sources(wildsplat PRIVATE ${refine}/images.cpp ${refine}/optimiser.cpp
  ${refine}/patch_alignment.cpp
  ${refine}/photo_loss.cpp ${refine}/polish_camera.cpp ${refine}/refine_gaussians.cpp
  ${refine}/relight.cpp)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(wildsplat PRIVATE ${cpu}/kernels_avx2.cpp ${cpu}/kernels_avx512.cpp)
  set(avx2 -mavx2 -mfma -mbmi -mbmi2)
  set_source_files_properties(${cpu}/kernels_avx2.cpp PROPERTIES COMPILE_OPTIONS "${avx2}")
  set_source_files_properties(${cpu}/kernels_avx512.cpp PROPERTIES
    COMPILE_OPTIONS "${avx2};-mavx512f;-mavx512bw;-mavx512dq;-mavx512vl")
endif()
