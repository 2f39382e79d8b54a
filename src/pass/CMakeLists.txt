tp_find_package(nlohmann_json nlohmann_json::nlohmann_json)
# Used as headers alone, so that the core library does not need toml++'s shared library.
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)

tp_layer(pass tp_backends)
target_link_libraries(tp_pass PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(tp_pass SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
tp_embed(tp_pass builtin/ao_denoiser.onnx builtin/temporal_upscaler.onnx)
