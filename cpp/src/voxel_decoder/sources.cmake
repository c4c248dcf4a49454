target_sources(wildsplat PRIVATE
  src/voxel_decoder/clues.cpp src/voxel_decoder/decode.cpp src/voxel_decoder/draft.cpp
  src/voxel_decoder/grid.cpp src/voxel_decoder/tables.cpp)
