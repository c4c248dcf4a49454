target_sources(wildsplat PRIVATE
  src/one_pass/alignment.cpp src/one_pass/blobs.cpp src/one_pass/colour_branch.cpp
  src/one_pass/framing.cpp src/one_pass/geometry.cpp src/one_pass/pooling.cpp
  src/one_pass/head.cpp src/one_pass/memory.cpp src/one_pass/prediction.cpp
  src/one_pass/support.cpp src/one_pass/surfaces.cpp src/one_pass/witnesses.cpp)
set_source_files_properties(src/one_pass/witnesses.cpp  # see core/vectorised.h
  PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math")
