# find_package(mltrade), and an archive of what is installed: cpack --config build/CPackConfig.cmake
include(CMakePackageConfigHelpers)
set(ml_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/mltrade)
set(ml_wheels_dir ${CMAKE_INSTALL_LIBDIR}/mltrade) # pip install --target puts LibTorch and Arrow here
set(ml_wheel_libraries torch/lib pyarrow nvidia/cu13/lib) # where their libraries then are

configure_package_config_file(cmake/mltradeConfig.cmake.in mltradeConfig.cmake
  INSTALL_DESTINATION ${ml_package_dir})
write_basic_package_version_file(mltradeConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/mltradeConfig.cmake" "${PROJECT_BINARY_DIR}/mltradeConfigVersion.cmake"
              cmake/RuntimeDependencies.cmake DESTINATION ${ml_package_dir})
install(EXPORT mltradeRuntime NAMESPACE ml:: DESTINATION ${ml_package_dir})
if(NOT ML_RUNTIME_ONLY)
  install(FILES cmake/Dependencies.cmake cmake/Torch.cmake DESTINATION ${ml_package_dir})
  install(EXPORT mltradeTraining NAMESPACE ml:: DESTINATION ${ml_package_dir})
endif()
install(DIRECTORY docs presets TYPE DOC)
install(FILES README.md CHANGELOG.md TYPE DOC)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}")
  include(CPack)
endif()
