cmake_minimum_required(VERSION 3.24)
project(posed_frames LANGUAGES CXX)

find_package(wildsplat 0.1 REQUIRED)
add_executable(posed_frames posed_frames.cpp)
target_link_libraries(posed_frames PRIVATE wildsplat::wildsplat)
