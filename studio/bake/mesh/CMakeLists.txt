# Makes levels of detail, proxies and impostors.
find_package(meshoptimizer CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tp_bake_mesh STATIC ${sources})
target_link_libraries(tp_bake_mesh PUBLIC tp_bake_gltf tp_render PRIVATE tp_bake_views meshoptimizer::meshoptimizer)
tp_warnings(tp_bake_mesh)
