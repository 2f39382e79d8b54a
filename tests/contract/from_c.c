/* Uses the header from C, and destroys a context and a model before their pass. */
#include <tensorpass/tensorpass.h>

float add_one_from_c(const void* onnx, size_t onnx_bytes, float value) {
  float pixel[4] = {value, value, value, value};
  const tp_context_desc context_desc = {.struct_size = sizeof context_desc};
  const tp_model_desc model_desc = {.struct_size = sizeof model_desc, .data = onnx, .data_bytes = onnx_bytes};
  const tp_pass_desc pass_desc = {.struct_size = sizeof pass_desc};
  const tp_binding image = {.struct_size = sizeof image, .extent = {1, 1}, .host_data = pixel};
  const tp_frame frame = {
      .struct_size = sizeof frame, .inputs = &image, .input_count = 1, .outputs = &image, .output_count = 1};
  tp_context* context = NULL;
  tp_model* model = NULL;
  tp_pass* pass = NULL;

  tp_error* error = tp_context_create(&context_desc, &context);
  if (!error) error = tp_model_load(&model_desc, &model);
  if (!error) error = tp_pass_compile(context, model, &pass_desc, &pass);
  tp_context_destroy(context);
  tp_model_destroy(model);
  if (!error) error = tp_pass_run_on_host(pass, &frame);
  tp_pass_destroy(pass);
  tp_error_destroy(error);
  return pixel[0];
}
