# The stand-in libraries are one file beside the test program, which holds their code.
add_library(stand_ins MODULE library/exports.cpp)
set_target_properties(stand_ins PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
tp_warnings(stand_ins)
add_dependencies(faults_test stand_ins)

foreach(target stand_ins faults_test)
  target_include_directories(${target} PRIVATE .. $<TARGET_PROPERTY:tp_kit,INTERFACE_INCLUDE_DIRECTORIES>)
  target_include_directories(${target} SYSTEM PRIVATE ${TENSORPASS_CUDA_INCLUDE_DIR} ${TENSORPASS_ONNXRUNTIME_INCLUDE_DIR})
endforeach()
target_link_options(faults_test PRIVATE LINKER:--export-dynamic-symbol=stand_in_function)
