find_package(nlohmann_json CONFIG REQUIRED)

tp_layer(diagnosis tp_pass)
target_link_libraries(tp_diagnosis PRIVATE nlohmann_json::nlohmann_json)
