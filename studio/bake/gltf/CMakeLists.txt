# Writes glTF files, which needs no GPU.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tp_bake_gltf STATIC ${sources})
target_link_libraries(tp_bake_gltf PUBLIC tp_scene nlohmann_json::nlohmann_json)
tp_warnings(tp_bake_gltf)
