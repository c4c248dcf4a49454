target_sources(wildsplat PRIVATE
  src/io/compressed_ply.cpp src/io/load_ply.cpp src/io/ply_header.cpp src/io/ply_tables.cpp
  src/io/replacing_file.cpp src/io/save_ply.cpp)
