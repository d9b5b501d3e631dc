file(GLOB_RECURSE sources CONFIGURE_DEPENDS mltrade/*.cpp)
add_executable(mltrade ${sources})
ml_unite_sources(mltrade)
target_include_directories(mltrade PRIVATE mltrade)
target_compile_options(mltrade PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(mltrade PRIVATE ml::infra CLI11::CLI11 ${CMAKE_DL_LIBS} ml_warnings)
ml_defer_cuda(mltrade)

# Installed, it looks for the wheels under its own prefix, and then where the build found them.
set(wheels ${ml_wheel_libraries})
list(TRANSFORM wheels PREPEND "$ORIGIN/../${ml_wheels_dir}/")
set_target_properties(mltrade PROPERTIES INSTALL_RPATH "${wheels}" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS mltrade)
add_dependencies(ml_installed mltrade)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
