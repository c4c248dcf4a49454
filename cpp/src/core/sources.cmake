target_sources(wildsplat PRIVATE src/core/gaussians.cpp src/core/harmonics.cpp src/core/thread_pool.cpp)
