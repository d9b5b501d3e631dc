add_executable(mltrade-bench main.cpp direct.cpp forecasters.cpp inference.cpp modes.cpp portfolio.cpp together.cpp)
target_link_libraries(mltrade-bench PRIVATE ml::ml CLI11::CLI11 nlohmann_json::nlohmann_json ml_warnings)
ml_unite_sources(mltrade-bench)
ml_precompile_aten(mltrade-bench)
