# The package mltrade. A wheel installs the component `python`, and the tests import build/python.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${PROJECT_SOURCE_DIR}/tools/setup" --nanobind-dir
                OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3 CONFIG REQUIRED PATHS "${nanobind_hint}/cmake")

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(ml_python NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
ml_unite_sources(ml_python)
target_link_libraries(ml_python PRIVATE ml::infra ml_warnings)
target_compile_options(ml_python PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_options(ml_python PRIVATE LINKER:--exclude-libs,ALL)
set(package "${CMAKE_CURRENT_BINARY_DIR}/mltrade")
set_target_properties(ml_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package}")

file(GLOB modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/mltrade" mltrade/*.py mltrade/*.pyi)
file(MAKE_DIRECTORY "${package}")
foreach(module IN LISTS modules)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/mltrade/${module}" "${package}/${module}" SYMBOLIC)
endforeach()

if(SKBUILD)
  # In site-packages both lie one folder down, beside the wheels of LibTorch and Arrow.
  set(wheels ${ml_wheel_libraries})
  list(TRANSFORM wheels PREPEND "$ORIGIN/../")
  set_target_properties(ml_python mltrade PROPERTIES INSTALL_RPATH "${wheels}" INSTALL_RPATH_USE_LINK_PATH OFF)
  install(TARGETS ml_python mltrade DESTINATION mltrade COMPONENT python)
endif()
