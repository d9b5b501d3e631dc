# ml::ml links every library, and <ml/ml.hpp> includes every public header, and ATen. Those in
# detail/ are shared between the libraries, and are no part of the API.
file(GLOB_RECURSE ml_headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/ml-*/include/*.hpp")
list(FILTER ml_headers EXCLUDE REGEX "/include/ml/[a-z_/]+/detail/")
list(TRANSFORM ml_headers REPLACE "^.*/include/(ml/.*)$" "#include <\\1>")
list(JOIN ml_headers "\n" ml_includes)
file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/include/ml/ml.hpp" CONTENT
  "#pragma once\n\n#include <ATen/ATen.h>\n\n#include <ml/base/build.hpp>\n@ml_includes@\n" @ONLY)

add_library(ml_ml INTERFACE)
ml_publish(ml "${PROJECT_BINARY_DIR}/include")
install(FILES "${PROJECT_BINARY_DIR}/include/ml/ml.hpp" DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ml)
target_link_libraries(ml_ml INTERFACE ml::base ml::core ml::dqn ml::ppo ml::direct ml::supervised ml::infra ml::runtime)
