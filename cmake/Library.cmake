# ATen's headers cost 8 s in every file that includes them, so all targets share one precompiled
# header. A target that reuses it must be compiled with the same flags and definitions.
if(NOT ML_RUNTIME_ONLY)
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/aten_pch.cpp" CONTENT "")
  add_library(ml_aten_pch OBJECT "${PROJECT_BINARY_DIR}/aten_pch.cpp")
  target_link_libraries(ml_aten_pch PRIVATE ml_torch ml_warnings)
  target_precompile_headers(ml_aten_pch PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<ATen/ATen.h$<ANGLE-R>>")
endif()

function(ml_precompile_aten target)
  target_precompile_headers(${target} REUSE_FROM ml_aten_pch)
  # The header was compiled as position-independent library code, and programs default to -fPIE.
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-fPIC>")
endfunction()

# Headers and their templates take most of a small file's time, so a target's files are compiled in
# batches. Two of them must not define the same name, even in an unnamed namespace. A file stays apart
# if it is in cuda/, has options or definitions of its own, or is compiled by Highway for each
# instruction set.
option(ML_UNITY "Compile files in batches: faster from cold, slower after an edit" ON)

function(ml_unite_sources target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ML_UNITY} UNITY_BUILD_BATCH_SIZE 64)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    file(STRINGS "${source}" dispatches REGEX "^#define HWY_TARGET_INCLUDE")
    if(dispatches OR source MATCHES "/cuda/([^/]*/)?[^/]*$")
      set_source_files_properties("${source}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
  # GCC takes every included file for a header, in which an unnamed namespace would be a mistake.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endfunction()

add_custom_target(ml_installed) # builds all that `cmake --install` copies

# Makes the target ml_NAME known as ml::NAME, here and in the package, with the headers under `include`.
function(ml_publish name include)
  add_library(ml::${name} ALIAS ml_${name})
  set_target_properties(ml_${name} PROPERTIES EXPORT_NAME ${name})
  add_dependencies(ml_installed ml_${name})
  target_include_directories(ml_${name} INTERFACE
    "$<BUILD_INTERFACE:${include}>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  if(name MATCHES "^(base|runtime)")
    install(TARGETS ml_${name} EXPORT mltradeRuntime)
  else()
    install(TARGETS ml_${name} EXPORT mltradeTraining)
  endif()
endfunction()

# ml_add_library(NAME [ATEN] [GLUE] [FAST folder] [PUBLIC targets...] [PRIVATE targets...])
#
# Declares ml::NAME from include/ml/NAME and src/NAME. Files under a folder named cuda/ are compiled
# only with ML_CUDA. ATEN turns on the precompiled header. GLUE is for a library that only calls what
# is fast, and takes half as long to compile at -O1. Its folder FAST is still optimised in full, as
# the target ml_NAME_fast, and needs no tensors.
function(ml_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "ATEN;GLUE" "FAST" "PUBLIC;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "src/${name}/*.cpp" "src/${name}/*.cu")
  if(NOT ML_CUDA)
    list(FILTER sources EXCLUDE REGEX "/cuda/([^/]*/)?[^/]*$")
  endif()
  set(kernels ${sources})
  list(FILTER kernels INCLUDE REGEX "\\.cu$")
  list(FILTER sources EXCLUDE REGEX "\\.cu$")
  if(arg_FAST)
    file(GLOB_RECURSE fast_sources CONFIGURE_DEPENDS "src/${name}/${arg_FAST}/*.cpp")
    list(REMOVE_ITEM sources ${fast_sources})
  endif()

  add_library(ml_${name} STATIC ${sources})
  ml_unite_sources(ml_${name})
  ml_publish(${name} "${CMAKE_CURRENT_SOURCE_DIR}/include")
  install(DIRECTORY include/ml/${name} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ml)
  target_compile_features(ml_${name} PUBLIC cxx_std_20)
  target_include_directories(ml_${name} PRIVATE include src)
  target_link_libraries(ml_${name} PUBLIC ${arg_PUBLIC}
                        PRIVATE ${arg_PRIVATE} $<BUILD_INTERFACE:ml_warnings>)
  if(arg_ATEN)
    ml_precompile_aten(ml_${name})
  endif()
  if(arg_GLUE)
    target_compile_options(ml_${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()

  if(arg_FAST)
    add_library(ml_${name}_fast OBJECT ${fast_sources})
    ml_unite_sources(ml_${name}_fast)
    target_include_directories(ml_${name}_fast PRIVATE include src)
    target_link_libraries(ml_${name}_fast PRIVATE ${arg_PUBLIC} ${arg_PRIVATE} ml_warnings)
    target_sources(ml_${name} PRIVATE $<TARGET_OBJECTS:ml_${name}_fast>)
  endif()

  # Kernels see raw pointers and plain structs, and never the precompiled header.
  if(kernels)
    add_library(ml_${name}_kernels OBJECT ${kernels})
    target_include_directories(ml_${name}_kernels PRIVATE include src)
    target_link_libraries(ml_${name}_kernels PRIVATE ${arg_PUBLIC} ml_warnings)
    target_compile_options(ml_${name}_kernels PRIVATE --expt-relaxed-constexpr -lineinfo)
    # Those that train have a form for one run and one for a population. The compiler would fuse
    # other multiplications and additions in each, and a run's weights would depend on its company.
    list(FILTER kernels EXCLUDE REGEX "/(statistics|recurrence|inference|prediction)/cuda/[^/]*$")
    set_source_files_properties(${kernels} PROPERTIES
      COMPILE_OPTIONS -fmad=false COMPILE_DEFINITIONS ML_POPULATIONS)
    target_sources(ml_${name} PRIVATE $<TARGET_OBJECTS:ml_${name}_kernels>)
  endif()
endfunction()
