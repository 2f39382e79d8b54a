find_path(TENSORPASS_VMA_INCLUDE_DIR vk_mem_alloc.h HINTS ENV VULKAN_SDK PATH_SUFFIXES vma include/vma REQUIRED)

add_library(tp_kit STATIC compute.cpp device.cpp instance.cpp onnx_writer.cpp recorder.cpp resources.cpp runner.cpp
            vma.cpp)
target_include_directories(tp_kit PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(tp_kit SYSTEM PRIVATE ${TENSORPASS_VMA_INCLUDE_DIR})
target_link_libraries(tp_kit PUBLIC tensorpass tp_base)
tp_warnings(tp_kit)
# It defines what an earlier include of its header would only have declared.
set_source_files_properties(vma.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
