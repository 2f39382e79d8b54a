# Helpers that declare the project's targets.

# Finds a package, unless a project that includes this one already has its target.
macro(tp_find_package name target)
  if(NOT TARGET ${target})
    find_package(${name} CONFIG REQUIRED)
  endif()
endmacro()

# Turns on the project's warnings.
function(tp_warnings target)
  if(MSVC)
    target_compile_options(${target} PRIVATE /W4 /utf-8)
  else()
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
    if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")  # which then takes each source for a header
      target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
    endif()
  endif()
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${TENSORPASS_WARNINGS_AS_ERRORS})
endfunction()

# tp_layer(NAME [DEPENDENCY...]): the static library tp_NAME, from every source under src/NAME.
function(tp_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  add_library(tp_${name} STATIC ${sources})
  target_include_directories(tp_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(tp_${name} PUBLIC ${ARGN})
  tp_warnings(tp_${name})
endfunction()

# tp_embed(TARGET FILE...): for a file a.comp, TARGET's sources can include "embedded/a_comp.h", which defines the
# std::string_view embedded::a_comp. The bytes are aligned for SPIR-V.
function(tp_embed target)
  set(root ${CMAKE_CURRENT_BINARY_DIR}/${target}_generated)
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  foreach(file IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH file)
    cmake_path(GET file FILENAME name)
    string(MAKE_C_IDENTIFIER ${name} name)
    add_custom_command(OUTPUT ${root}/embedded/${name}.h
      COMMAND ${CMAKE_COMMAND} -DINPUT=${file} -DNAME=${name} -DOUTPUT=${root}/embedded/${name}.h -P ${script}
      DEPENDS ${file} ${script} VERBATIM)
    target_sources(${target} PRIVATE ${root}/embedded/${name}.h)
  endforeach()
  target_include_directories(${target} SYSTEM PRIVATE ${root})
endfunction()

# tp_shaders(TARGET FILE...): compiles GLSL to SPIR-V, and embeds a.comp as embedded::a_comp_spv. Shaders may include
# files by their path from the project's root.
function(tp_shaders target)
  find_program(GLSLANG_PROGRAM NAMES glslang glslangValidator REQUIRED)
  foreach(shader IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH shader)
    cmake_path(GET shader FILENAME name)
    set(spirv ${CMAKE_CURRENT_BINARY_DIR}/${name}.spv)
    add_custom_command(OUTPUT ${spirv}
      COMMAND ${GLSLANG_PROGRAM} --quiet --target-env vulkan1.2 -I${PROJECT_SOURCE_DIR} --depfile ${spirv}.d
              -o ${spirv} ${shader}
      DEPENDS ${shader} DEPFILE ${spirv}.d VERBATIM)
    tp_embed(${target} ${spirv})
  endforeach()
endfunction()
