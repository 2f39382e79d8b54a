# The reference renderer. It uses the core library through its public API alone.
find_package(draco CONFIG REQUIRED)
find_package(meshoptimizer CONFIG REQUIRED)
find_package(glm CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

file(GLOB scene_sources CONFIGURE_DEPENDS scene/*.cpp)
add_library(tp_scene STATIC ${scene_sources})
target_link_libraries(tp_scene PUBLIC tp_files glm::glm-header-only
                      PRIVATE draco::draco meshoptimizer::meshoptimizer nlohmann_json::nlohmann_json)
tp_warnings(tp_scene)

file(GLOB render_sources CONFIGURE_DEPENDS *.cpp graph/*.cpp passes/*.cpp path/*.cpp)
add_library(tp_render STATIC ${render_sources})
target_link_libraries(tp_render PUBLIC tp_kit tp_scene)
tp_warnings(tp_render)

file(GLOB shaders CONFIGURE_DEPENDS passes/*.vert passes/*.frag passes/*.comp path/*.comp)
tp_shaders(tp_render ${shaders})
