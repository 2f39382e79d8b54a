# A project of its own: copy this folder anywhere, and point CMAKE_PREFIX_PATH at an installed tensorpass.
cmake_minimum_required(VERSION 3.25)
project(host LANGUAGES C)

find_package(Vulkan REQUIRED)
if(NOT TARGET tensorpass::tensorpass)
  find_package(tensorpass REQUIRED)
endif()

add_executable(host engine.c main.c)
target_compile_features(host PRIVATE c_std_99)
target_link_libraries(host PRIVATE tensorpass::tensorpass Vulkan::Vulkan)
