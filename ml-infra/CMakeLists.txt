include(runtime.cmake)
if(ML_RUNTIME_ONLY)
  return()
endif()

ml_add_library(infra ATEN GLUE FAST data
  PUBLIC ml::core ml::runtime
  PRIVATE ml::dqn ml::ppo ml::direct ml::supervised absl::strings absl::str_format absl::time
          nlohmann_json::nlohmann_json yaml-cpp PkgConfig::compression PkgConfig::sodium ml_arrow
          PkgConfig::text_formats PkgConfig::curl PkgConfig::prometheus ml_httplib Threads::Threads)

target_compile_definitions(ml_infra_fast PRIVATE ML_ARROW=${ml_has_arrow})

configure_file(src/infra/doctor/build_facts.hpp.in generated/build_facts.hpp @ONLY)
target_include_directories(ml_infra PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_link_libraries(ml_infra PRIVATE ${CMAKE_DL_LIBS})

list(TRANSFORM ompi_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE mpi_includes)
set_source_files_properties(src/infra/studies/mpi.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS "ML_MPI=${ml_has_mpi};OMPI_SKIP_MPICXX" COMPILE_OPTIONS "${mpi_includes}")
