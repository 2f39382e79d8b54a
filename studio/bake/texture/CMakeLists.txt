# Mipmaps, block compression and neural textures.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
file(GLOB shaders CONFIGURE_DEPENDS shaders/*.comp)
add_library(tp_bake_texture STATIC ${sources})
target_link_libraries(tp_bake_texture PUBLIC tp_render PRIVATE tp_bake_gltf)
tp_shaders(tp_bake_texture ${shaders})
tp_warnings(tp_bake_texture)
