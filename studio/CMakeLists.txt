# Tools on top of the renderer: fitting light to photos, and compositing under it.
find_package(Eigen3 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

# Light files, which need no GPU.
add_library(tp_light STATIC light/light.cpp light/light_file.cpp light/write_json.cpp)
target_link_libraries(tp_light PUBLIC tp_scene PRIVATE nlohmann_json::nlohmann_json)
tp_warnings(tp_light)

file(GLOB sources CONFIGURE_DEPENDS composite/*.cpp depth/*.cpp diff/*.cpp fit/*.cpp)
file(GLOB_RECURSE shaders CONFIGURE_DEPENDS composite/*.comp depth/*.comp diff/*.comp)
add_library(tp_studio STATIC ${sources} light/environment_map.cpp)
target_link_libraries(tp_studio PUBLIC tp_light tp_render PRIVATE Eigen3::Eigen)
tp_shaders(tp_studio ${shaders})
tp_warnings(tp_studio)

add_subdirectory(capture)
add_subdirectory(bake)
add_subdirectory(simplify)
