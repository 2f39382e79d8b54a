tp_find_package(glslang glslang::glslang)
# Headers alone: the driver and NVRTC are opened at run time.
find_path(TENSORPASS_CUDA_INCLUDE_DIR nvrtc.h HINTS ENV CUDA_PATH PATHS /usr/local/cuda REQUIRED
  PATH_SUFFIXES include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)

tp_layer(gpu tp_base)
target_include_directories(tp_gpu SYSTEM PUBLIC ${TENSORPASS_CUDA_INCLUDE_DIR})
target_link_libraries(tp_gpu PRIVATE glslang::glslang glslang::SPIRV glslang::glslang-default-resource-limits)
