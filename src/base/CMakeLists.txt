set(THREADS_PREFER_PTHREAD_FLAG ON)  # as other packages do later, or a second configure would change every command
find_package(Threads REQUIRED)
find_path(TENSORPASS_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h HINTS ENV VULKAN_SDK PATH_SUFFIXES include REQUIRED)
find_path(TENSORPASS_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

tp_layer(base fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(tp_base SYSTEM PUBLIC ${TENSORPASS_VULKAN_INCLUDE_DIR} PRIVATE ${TENSORPASS_XXHASH_INCLUDE_DIR})
target_compile_definitions(tp_base PUBLIC VK_NO_PROTOTYPES $<$<PLATFORM_ID:Windows>:NOMINMAX WIN32_LEAN_AND_MEAN>)
