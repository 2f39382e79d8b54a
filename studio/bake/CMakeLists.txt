# Makes scenes cheaper to draw.
add_subdirectory(gltf)
add_subdirectory(views)
add_subdirectory(mesh)
add_subdirectory(texture)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tp_bake STATIC ${sources})
target_link_libraries(tp_bake PUBLIC tp_bake_mesh tp_bake_texture tp_bake_views tp_studio)
tp_warnings(tp_bake)
