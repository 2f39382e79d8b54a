# The reference renderer. It uses the core library through its public API alone.
find_package(draco CONFIG REQUIRED)
find_package(meshoptimizer CONFIG REQUIRED)
find_package(glm CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_program(GLSLANG_PROGRAM NAMES glslang glslangValidator REQUIRED)

file(GLOB scene_sources CONFIGURE_DEPENDS scene/*.cpp)
add_library(tp_scene STATIC ${scene_sources})
target_link_libraries(tp_scene PUBLIC tp_files glm::glm-header-only
                      PRIVATE draco::draco meshoptimizer::meshoptimizer nlohmann_json::nlohmann_json)
tp_warnings(tp_scene)

file(GLOB render_sources CONFIGURE_DEPENDS *.cpp passes/*.cpp)
add_library(tp_render STATIC ${render_sources})
target_link_libraries(tp_render PUBLIC tp_kit tp_scene)
tp_warnings(tp_render)

file(GLOB shaders CONFIGURE_DEPENDS passes/*.vert passes/*.frag passes/*.comp)
file(GLOB shader_includes CONFIGURE_DEPENDS passes/*.glsl)
foreach(shader IN LISTS shaders)
  cmake_path(GET shader FILENAME name)
  set(spirv ${CMAKE_CURRENT_BINARY_DIR}/${name}.spv)
  add_custom_command(OUTPUT ${spirv}
    COMMAND ${GLSLANG_PROGRAM} --quiet --target-env vulkan1.2 -o ${spirv} ${shader}
    DEPENDS ${shader} ${shader_includes} VERBATIM)
  tp_embed(tp_render ${spirv})
endforeach()
