find_package(Threads REQUIRED)
# The suffixes cover system packages and the PyPI ones that pyproject.toml names.
find_path(WILDSPLAT_EIGEN_DIR Eigen/Core REQUIRED
  PATH_SUFFIXES eigen3 cmeel.prefix/include/eigen3)
find_path(WILDSPLAT_JSON_DIR nlohmann/json.hpp REQUIRED PATH_SUFFIXES nlohmann_json/include)

add_library(wildsplat STATIC)
add_library(wildsplat::wildsplat ALIAS wildsplat)
set_target_properties(wildsplat PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(wildsplat PUBLIC cxx_std_20)
target_compile_options(wildsplat PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno>)
target_include_directories(wildsplat
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE src)
target_include_directories(wildsplat SYSTEM PRIVATE ${WILDSPLAT_EIGEN_DIR} ${WILDSPLAT_JSON_DIR})
target_link_libraries(wildsplat PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
wildsplat_warnings(wildsplat)

foreach(part core cuda engine io one_pass pipeline render solver voxel_decoder)
  include(src/${part}/sources.cmake)
endforeach()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/wildsplat)
get_target_property(linked wildsplat LINK_LIBRARIES)
configure_file(wildsplat-config.cmake.in wildsplat-config.cmake @ONLY)
write_basic_package_version_file(wildsplat-config-version.cmake COMPATIBILITY SameMinorVersion)

install(TARGETS wildsplat EXPORT wildsplat-targets COMPONENT development)
install(DIRECTORY include/wildsplat TYPE INCLUDE COMPONENT development)
install(EXPORT wildsplat-targets NAMESPACE wildsplat:: DESTINATION ${package} COMPONENT development)
install(FILES
  ${CMAKE_CURRENT_BINARY_DIR}/wildsplat-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/wildsplat-config-version.cmake
  DESTINATION ${package} COMPONENT development)
