find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)

add_library(ml_test_support STATIC support/main.cpp support/files.cpp)
target_include_directories(ml_test_support PUBLIC .)
target_link_libraries(ml_test_support PUBLIC Catch2::Catch2 rapidcheck ml::base absl::time absl::str_format ml_warnings)
set_source_files_properties(support/main.cpp PROPERTIES COMPILE_OPTIONS -O0)

# ml_add_tests(NAME [ATEN] [FOLDERS folders...] LIBRARIES targets...) builds the folders, or else
# tests/NAME, into the program test-NAME. The folders mirror those of the source.
function(ml_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "ATEN" "" "FOLDERS;LIBRARIES")
  if(NOT arg_FOLDERS)
    set(arg_FOLDERS ${name})
  endif()
  list(TRANSFORM arg_FOLDERS APPEND "/*.cpp")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${arg_FOLDERS})
  add_executable(test-${name} ${sources})
  # Catch2's header takes most of a file's time, so several folders are compiled as one.
  set_target_properties(test-${name} PROPERTIES UNITY_BUILD ${ML_UNITY} UNITY_BUILD_BATCH_SIZE 14)
  target_compile_options(test-${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  target_link_libraries(test-${name} PRIVATE ml_test_support ${arg_LIBRARIES})
  # Catch2's macros take the optimiser longer than the tests take to run.
  target_compile_options(test-${name} PRIVATE -O1)
  if(arg_ATEN)
    ml_precompile_aten(test-${name})
    target_sources(test-${name} PRIVATE support/has_gpu.cpp)
  else()
    target_sources(test-${name} PRIVATE support/has_no_gpu.cpp)
  endif()
  add_test(NAME ${name} COMMAND test-${name})
  # Nothing goes to the developer's own endpoint, and a thread that waits leaves its core to the
  # test beside it.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "CALLBACK_ENDPOINT=;OMP_WAIT_POLICY=passive")
endfunction()

ml_add_tests(base LIBRARIES ml::base absl::strings hwy::hwy nlohmann_json::nlohmann_json)
target_include_directories(test-base PRIVATE ../ml-core/src)
ml_add_tests(core ATEN LIBRARIES ml::core hwy::hwy)
target_include_directories(test-core PRIVATE ../ml-core/src)
ml_add_tests(infra ATEN FOLDERS infra/backtests infra/config infra/prediction infra/studies infra/tasks infra/training
             LIBRARIES ml::infra ml::direct ml::dqn ml::ppo absl::strings nlohmann_json::nlohmann_json)
target_sources(test-infra PRIVATE support/toy_model.cpp)
target_compile_definitions(test-infra PRIVATE ML_PRESETS="${PROJECT_SOURCE_DIR}/presets")
ml_add_tests(report FOLDERS infra/report LIBRARIES ml::infra absl::strings)
target_include_directories(test-report PRIVATE ../ml-infra/src)
ml_add_tests(data FOLDERS infra/data LIBRARIES ml::infra absl::strings absl::str_format PkgConfig::compression ml_arrow)
target_include_directories(test-data PRIVATE ../ml-infra/src) # to choose the threads and blocks
target_compile_definitions(test-data PRIVATE ML_ARROW=${ml_has_arrow})
ml_add_tests(dqn ATEN LIBRARIES ml::dqn hwy::hwy)
target_include_directories(test-dqn PRIVATE ../ml-dqn/src) # to compare the learners directly
ml_add_tests(ppo ATEN LIBRARIES ml::ppo)
target_include_directories(test-ppo PRIVATE ../ml-ppo/src)
ml_add_tests(direct ATEN LIBRARIES ml::direct)
target_include_directories(test-direct PRIVATE ../ml-direct/src)
ml_add_tests(supervised ATEN LIBRARIES ml::supervised)
target_include_directories(test-supervised PRIVATE ../ml-supervised/src)

ml_add_tests(runtime LIBRARIES ml::runtime absl::strings)
set_source_files_properties(runtime/allocations.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Other people's programs, and the other ends of connections.
execute_process(COMMAND "${PROJECT_SOURCE_DIR}/tools/setup" --readers-path
                OUTPUT_VARIABLE readers_path OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(COMMAND "${PROJECT_SOURCE_DIR}/tools/setup" --prometheus-dir
                OUTPUT_VARIABLE prometheus_dir OUTPUT_STRIP_TRAILING_WHITESPACE)
add_library(ml_test_peers STATIC support/peers.cpp)
target_link_libraries(ml_test_peers PUBLIC ml_test_support nlohmann_json::nlohmann_json ml_httplib)
target_compile_options(ml_test_peers PRIVATE -O1)
target_compile_definitions(ml_test_peers PRIVATE
  ML_READERS_PATH="${readers_path}" ML_PROMETHEUS_DIR="${prometheus_dir}")

ml_add_tests(monitoring FOLDERS infra/monitoring infra/doctor
             LIBRARIES ml::infra absl::strings ml_test_peers)
add_dependencies(test-monitoring mltrade)
target_include_directories(test-monitoring PRIVATE ../ml-infra/src)
target_compile_definitions(test-monitoring PRIVATE
  ML_DASHBOARD="${PROJECT_SOURCE_DIR}/docs/grafana-dashboard.json")

ml_add_tests(serving FOLDERS infra/serving LIBRARIES ml::infra ml_test_peers)
add_dependencies(test-serving mltrade example-decide)
target_include_directories(test-serving PRIVATE ../ml-infra/src)
target_compile_definitions(test-serving PRIVATE ML_EXAMPLES="${PROJECT_SOURCE_DIR}/apps/examples"
  ML_RUNTIME_LIBRARY="$<TARGET_FILE:ml_runtime_shared>")

ml_add_tests(cli ATEN LIBRARIES ml::core absl::strings nlohmann_json::nlohmann_json)
add_library(ml_test_faults MODULE support/faults.cpp)
target_link_libraries(ml_test_faults PRIVATE ml_warnings ${CMAKE_DL_LIBS})
add_dependencies(test-cli mltrade mltrade-bench examples ml_test_faults)
target_compile_definitions(test-cli PRIVATE ML_FAULTS="$<TARGET_FILE:ml_test_faults>")
target_compile_definitions(test-cli PRIVATE ML_MPI=${ml_has_mpi} ML_MPIRUN="${ML_MPIRUN}")
set(configuration_file "${PROJECT_SOURCE_DIR}/docs/configuration.md")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${configuration_file}")
file(READ "${configuration_file}" configuration_page)
configure_file(cli/configuration_page.hpp.in generated/configuration_page.hpp @ONLY)
target_include_directories(test-cli PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")

# The longest start first.
set_tests_properties(infra cli supervised dqn PROPERTIES COST 100)

add_test(NAME layers
  COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/layers_test.py")
add_test(NAME tidy COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/tools/tidy_test.py")
add_test(NAME setup COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/tools/setup_test.py")
add_test(NAME package COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/package/check" "${PROJECT_BINARY_DIR}")

ml_add_tests(formats LIBRARIES ml::infra absl::strings ml_test_peers)
target_compile_definitions(test-formats PRIVATE ML_FORMATS="${CMAKE_CURRENT_SOURCE_DIR}/formats")
add_subdirectory(manual)

if(ML_BINDINGS)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(COMMAND "${PROJECT_SOURCE_DIR}/tools/setup" --python-path
                  OUTPUT_VARIABLE python_path OUTPUT_STRIP_TRAILING_WHITESPACE)
  add_test(NAME python COMMAND Python::Interpreter -m pytest -q -rs -p no:cacheprovider "${CMAKE_CURRENT_SOURCE_DIR}/python")
  set_tests_properties(python PROPERTIES COST 100 ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python:${python_path};MLTRADE=$<TARGET_FILE:mltrade>;CALLBACK_ENDPOINT=;OMP_WAIT_POLICY=passive")
endif()
