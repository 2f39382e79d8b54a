# The search for cheaper variants of a shader.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tp_simplify STATIC ${sources})
target_link_libraries(tp_simplify PUBLIC tp_render tp_metrics PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(tp_simplify SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
tp_embed(tp_simplify kernel_rate.glsl probe.glsl)
tp_warnings(tp_simplify)
