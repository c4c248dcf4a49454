target_sources(wildsplat PRIVATE
  src/image/resample.cpp src/image/segment.cpp src/image/view.cpp
  src/depth/cross_check.cpp src/depth/estimate.cpp src/depth/completion.cpp src/depth/ground.cpp src/depth/sources.cpp
  src/depth/anchors.cpp src/depth/guess.cpp src/depth/testimony.cpp src/depth/peak.cpp src/depth/volume.cpp
  src/depth/layout.cpp src/depth/stereo.cpp src/depth/token_points.cpp
  src/appearance/harmonise.cpp src/appearance/patches.cpp src/appearance/restyle.cpp
  src/appearance/transients.cpp
  src/building/apron.cpp src/building/canvas.cpp src/building/cells.cpp src/building/content.cpp
  src/building/dome.cpp src/building/finish.cpp src/building/fusion.cpp src/building/lining.cpp
  src/building/blind_spots.cpp src/building/surfels.cpp src/building/voxels.cpp
  src/pipeline/build.cpp src/pipeline/input.cpp
  src/pipeline/local_frame.cpp src/pipeline/reconstructor.cpp src/pipeline/report.cpp
  src/pipeline/checked_stereo.cpp src/pipeline/raw_frame.cpp src/pipeline/token_fit.cpp
  src/pipeline/upright.cpp)

# See core/vectorised.h. The first flag only enables `omp simd`, and links no OpenMP runtime.
set_source_files_properties(
  src/image/resample.cpp src/image/segment.cpp src/depth/cross_check.cpp src/depth/peak.cpp
  src/depth/volume.cpp
  PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math")
