# For find_package(tensorpass): defines tensorpass::tensorpass. The host brings its own Vulkan headers.
include(${CMAKE_CURRENT_LIST_DIR}/tensorpass-targets.cmake)
