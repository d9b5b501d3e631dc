# A project of its own, since libFuzzer needs clang and the parsers need no LibTorch: tools/fuzz
cmake_minimum_required(VERSION 3.25)
project(mltrade_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(root "${PROJECT_SOURCE_DIR}/../..")
find_package(absl REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(compression REQUIRED IMPORTED_TARGET zlib libzstd libzip)
pkg_check_modules(text_formats REQUIRED IMPORTED_TARGET icu-uc icu-i18n expat)

add_compile_options(-O1 -g1 -D_GLIBCXX_ASSERTIONS -fsanitize=fuzzer-no-link,address,undefined
                    -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)

find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${root}/ml-core/src/base/*.cpp")
list(FILTER sources EXCLUDE REGEX "/(search|synthetic|verdict|modes)/")
add_library(base STATIC ${sources})
target_include_directories(base PUBLIC "${root}/ml-core/include" "${root}/ml-core/src"
                           "${root}/ml-infra/include" "${root}/ml-infra/src")
target_link_libraries(base PUBLIC absl::statusor absl::strings absl::time hwy::hwy
                      nlohmann_json::nlohmann_json PkgConfig::sodium)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${root}/ml-infra/src/infra/data/*.cpp"
     "${root}/ml-infra/src/infra/text/*.cpp")
list(FILTER sources EXCLUDE REGEX "/(feature_table|inspect.*|read_table)\\.cpp$")
add_library(reader STATIC ${sources} read.cpp)
target_link_libraries(reader PUBLIC base PkgConfig::compression PkgConfig::text_formats)

foreach(name text dbn tables replay)
  add_executable(fuzz-${name} ${name}.cpp)
  target_link_libraries(fuzz-${name} PRIVATE reader)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS "${root}/ml-infra/src/runtime/*.cpp")
add_library(runtime STATIC ${sources})
target_link_libraries(runtime PUBLIC base)

foreach(name checkpoint bundle)
  add_executable(fuzz-${name} ${name}.cpp)
  target_link_libraries(fuzz-${name} PRIVATE runtime)
endforeach()
