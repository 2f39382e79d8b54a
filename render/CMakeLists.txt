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

file(GLOB render_sources CONFIGURE_DEPENDS *.cpp graph/*.cpp passes/*.cpp path/*.cpp texture/*.cpp variants/*.cpp)
add_library(tp_render STATIC ${render_sources})
target_link_libraries(tp_render PUBLIC tp_kit tp_scene)
tp_warnings(tp_render)

file(GLOB shaders CONFIGURE_DEPENDS passes/*.vert passes/*.frag passes/*.comp path/*.comp variants/*.comp)
tp_shaders(tp_render ${shaders})

# Material functions and variants are compiled at run time, and include these. TP_OWN_SHADERS lists each by its path.
tp_find_package(glslang glslang::glslang)
target_link_libraries(tp_render PRIVATE glslang::glslang glslang::SPIRV glslang::glslang-default-resource-limits)
file(GLOB own_shaders RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS
     passes/common.glsl passes/scene.glsl passes/ssao.comp variants/*.glsl)
foreach(path IN LISTS own_shaders)
  tp_embed(tp_render ${PROJECT_SOURCE_DIR}/${path})
  cmake_path(GET path FILENAME name)
  string(MAKE_C_IDENTIFIER ${name} name)
  string(APPEND own_includes "#include \"embedded/${name}.h\"\n")
  string(APPEND own_entries "{\"${path}\", embedded::${name}},")
endforeach()
file(CONFIGURE OUTPUT tp_render_generated/own_shaders.h CONTENT "${own_includes}#define TP_OWN_SHADERS ${own_entries}\n")
