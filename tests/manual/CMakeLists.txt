# The manual's C++ is compiled with the tests, and its commands are one of them.
find_program(ML_PYTHON python3 REQUIRED)
file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
add_custom_command(OUTPUT snippets.cpp VERBATIM DEPENDS snippets.py pages.py ${pages}
  COMMAND "${ML_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/snippets.py" snippets.cpp)
add_library(manual-snippets OBJECT snippets.cpp)
target_include_directories(manual-snippets PRIVATE ..)
target_link_libraries(manual-snippets PRIVATE ml::ml)
target_compile_options(manual-snippets PRIVATE -O1)
ml_precompile_aten(manual-snippets)

add_test(NAME manual
  COMMAND "${ML_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/commands.py" "$<TARGET_FILE_DIR:mltrade>")
