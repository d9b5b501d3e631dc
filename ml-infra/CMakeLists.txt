include(runtime.cmake)
if(ML_RUNTIME_ONLY)
  return()
endif()

ml_add_library(infra ATEN
  PUBLIC ml::core ml::runtime
  PRIVATE ml::dqn ml::ppo ml::supervised absl::strings absl::str_format absl::time
          nlohmann_json::nlohmann_json yaml-cpp PkgConfig::compression PkgConfig::sodium ml_arrow
          Threads::Threads)

# Reading data needs no tensors.
file(GLOB_RECURSE data_sources CONFIGURE_DEPENDS src/infra/data/*.cpp)
set_source_files_properties(${data_sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
# The rest only calls what is fast, and takes half as long to compile this way.
file(GLOB_RECURSE glue_sources CONFIGURE_DEPENDS src/infra/*.cpp)
list(REMOVE_ITEM glue_sources ${data_sources})
set_source_files_properties(${glue_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
file(GLOB report_sources CONFIGURE_DEPENDS src/infra/report/*.cpp)
set_source_files_properties(${report_sources} src/infra/runs/looks.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(src/infra/data/tables/arrow.cpp PROPERTIES
  COMPILE_DEFINITIONS ML_ARROW=${ml_has_arrow})

# Nor do monitoring and serving. httplib's header must see the definitions that its library was built with.
file(GLOB monitoring_sources CONFIGURE_DEPENDS src/infra/monitoring/*.cpp
     src/infra/deploy/serving/*.cpp src/infra/deploy/onnx*.cpp src/infra/deploy/model_registry.cpp)
set_source_files_properties(${monitoring_sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
set_property(SOURCE ${monitoring_sources} APPEND PROPERTY COMPILE_OPTIONS ${httplib_CFLAGS})
target_include_directories(ml_infra SYSTEM PRIVATE "${ML_PROTOZERO_INCLUDE}")
target_link_libraries(ml_infra PRIVATE $<LINK_ONLY:PkgConfig::httplib> PkgConfig::prometheus)

configure_file(src/infra/doctor/build_facts.hpp.in generated/build_facts.hpp @ONLY)
set_source_files_properties(src/infra/doctor/doctor.cpp PROPERTIES
  INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_link_libraries(ml_infra PRIVATE ${CMAKE_DL_LIBS})

list(TRANSFORM ompi_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE mpi_includes)
set_source_files_properties(src/infra/studies/mpi.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS "ML_MPI=${ml_has_mpi};OMPI_SKIP_MPICXX" COMPILE_OPTIONS "${mpi_includes}")
