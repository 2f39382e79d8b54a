# Built only where a CUDA toolkit has cuBLAS and cuSOLVER, which are too large for the project's environment.
find_path(TENSORPASS_CUDA_TOOLKIT include/cusolverDn.h HINTS ENV CUDA_PATH ENV CUDA_HOME PATHS /usr/local/cuda)
if(NOT TENSORPASS_CUDA_TOOLKIT)
  return()
endif()

add_executable(chain_example least_squares.cpp main.cpp)
target_include_directories(chain_example SYSTEM PRIVATE ${TENSORPASS_CUDA_TOOLKIT}/include)
target_link_directories(chain_example PRIVATE ${TENSORPASS_CUDA_TOOLKIT}/lib64 ${TENSORPASS_CUDA_TOOLKIT}/lib/x64)
target_link_libraries(chain_example PRIVATE tp_kit tp_files cublas cusolver cudart)
if(NOT WIN32)
  target_link_options(chain_example PRIVATE LINKER:--allow-shlib-undefined)  # the toolkit's C library may be newer
endif()
tp_warnings(chain_example)
