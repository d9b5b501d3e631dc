include(runtime.cmake)
if(ML_RUNTIME_ONLY)
  return()
endif()

ml_add_library(infra ATEN GLUE FAST data
  PUBLIC ml::core ml::runtime
  PRIVATE ml::dqn ml::ppo ml::direct ml::supervised absl::strings absl::str_format absl::time
          nlohmann_json::nlohmann_json yaml-cpp PkgConfig::compression PkgConfig::sodium ml_arrow
          PkgConfig::text_formats PkgConfig::curl Threads::Threads)

set_source_files_properties(src/infra/data/tables/arrow_file.cpp src/infra/data/tables/arrow_table.cpp
  PROPERTIES COMPILE_DEFINITIONS ML_ARROW=${ml_has_arrow})

# httplib's header must see the definitions that its library was built with.
target_compile_options(ml_infra PRIVATE ${httplib_CFLAGS})
target_include_directories(ml_infra SYSTEM PRIVATE "${ML_PROTOZERO_INCLUDE}")
target_link_libraries(ml_infra PRIVATE $<LINK_ONLY:PkgConfig::httplib> PkgConfig::prometheus)

configure_file(src/infra/doctor/build_facts.hpp.in generated/build_facts.hpp @ONLY)
set_source_files_properties(src/infra/doctor/doctor.cpp PROPERTIES
  INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_link_libraries(ml_infra PRIVATE ${CMAKE_DL_LIBS})

list(TRANSFORM ompi_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE mpi_includes)
set_source_files_properties(src/infra/studies/mpi.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS "ML_MPI=${ml_has_mpi};OMPI_SKIP_MPICXX" COMPILE_OPTIONS "${mpi_includes}")
