# Its header alone: the library is opened at run time.
find_path(TENSORPASS_ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h REQUIRED
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)

tp_layer(backends tp_codegen tp_gpu)
target_include_directories(tp_backends SYSTEM PRIVATE ${TENSORPASS_ONNXRUNTIME_INCLUDE_DIR})
tp_embed(tp_backends cuda/self_test.cu)
