ml_add_library(runtime PUBLIC ml::base PRIVATE nlohmann_json::nlohmann_json PkgConfig::sodium)

# libmltrade_runtime.so exports the C interface and nothing else.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(ml_runtime_shared SHARED "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
ml_publish(runtime_shared "${CMAKE_CURRENT_SOURCE_DIR}/include")
target_link_libraries(ml_runtime_shared PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,ml_runtime>)
target_link_options(ml_runtime_shared PRIVATE LINKER:--as-needed
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/runtime/exports.map")
set_target_properties(ml_runtime_shared PROPERTIES OUTPUT_NAME mltrade_runtime SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
