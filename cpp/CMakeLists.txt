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

foreach(part core cuda engine io one_pass pipeline render solver)
  include(src/${part}/sources.cmake)
endforeach()

include(GNUInstallDirs)
install(TARGETS wildsplat COMPONENT library)
install(DIRECTORY include/wildsplat TYPE INCLUDE COMPONENT library)
