// The file that the library opens in place of the CUDA driver, NVRTC and ONNX Runtime. Each symbol is looked up in the
// test program at the moment that dlsym asks for it.
#include "faults/stand_ins.h"
#include "gpu/cuda/driver.h"

#undef cuEventElapsedTime

// The symbol has the name that cuda.h's macros give it, under a C++ name that cuda.h does not declare.
#define QUOTE(name) #name
#define EXPORT(name)                                                                         \
  void (*find_##name())() { return reinterpret_cast<void (*)()>(stand_in_function(#name)); } \
  __attribute__((visibility("default"), ifunc("find_" #name))) void export_##name() __asm__(QUOTE(name));

extern "C" {
TP_CUDA_FUNCTIONS(EXPORT)
STAND_IN_NVRTC_FUNCTIONS(EXPORT)
EXPORT(cuEventElapsedTime)
EXPORT(OrtGetApiBase)
}
