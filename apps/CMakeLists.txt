add_executable(mltrade mltrade/main.cpp mltrade/arguments.cpp mltrade/console.cpp)
target_link_libraries(mltrade PRIVATE ml::infra CLI11::CLI11 ml_warnings)

add_subdirectory(bench)
add_subdirectory(examples)
