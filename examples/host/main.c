/* Puts a network with one input image and one output image into an engine's frames. docs/embedding.md explains it.
 * All that tensorpass asks of the engine lies between "begin" and "end" comments. */
#include <stddef.h>

#include "engine.h"

// clang-format off
// begin errors
#include <tensorpass/tensorpass.h>

static void check(tp_error* error) { engine_require(error == NULL, tp_error_get_message(error)); }
// end

// begin frame
static void record_network(Engine* engine, tp_pass* pass, const Image* scene, const Image* target) {
  const tp_binding in = {sizeof in, .view = scene->view, .layout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL,
                         .extent = scene->extent};
  const tp_binding out = {sizeof out, .view = target->view, .extent = target->extent, .encode_srgb = VK_TRUE};
  const tp_frame frame = {sizeof frame, .inputs = &in, .input_count = 1, .outputs = &out, .output_count = 1};
  tp_job job = {sizeof job};
  check(tp_pass_begin(pass, engine->commands, &frame, &job));
  while (job.split) {
    engine_flush(engine, job.ready.semaphore, job.ready.value);
    check(tp_pass_launch(pass, &job));
    check(tp_pass_resume(pass, engine_continue(engine, job.done.semaphore, job.done.value), &job));
  }
}
// end

int main(int argc, char** argv) {
  engine_require(argc == 2 || argc == 3, "usage: host PASS [BACKENDS]\n  writes scene.ppm and result.ppm");
  const char* path = argv[1];
  const char* backends = argc == 3 ? argv[2] : "auto";
  const VkExtent2D extent = {96, 54};
  Engine engine;
  engine_start(&engine);

  // begin device
  const tp_requirements_desc wanted = {sizeof wanted, vkGetInstanceProcAddr, engine.instance, engine.gpu, backends};
  tp_requirements* requirements = NULL;
  check(tp_requirements_merge(&wanted, &engine.device_info, &requirements));
  engine_create_device(&engine);

  const tp_context_desc lent = {sizeof lent, vkGetInstanceProcAddr, engine.instance, engine.gpu, engine.device,
                                &engine.device_info, engine.family, .submit = engine_submit, .user_data = &engine};
  tp_context* context = NULL;
  check(tp_context_create(&lent, &context));
  tp_requirements_destroy(requirements);
  // end

  // begin pass
  tp_model* model = NULL;
  check(tp_model_load(&(tp_model_desc){sizeof(tp_model_desc), .path = path}, &model));

  const tp_pass_desc options = {sizeof options, .backends = backends, .frames_in_flight = FRAMES_IN_FLIGHT};
  tp_pass* pass = NULL;
  check(tp_pass_compile(context, model, &options, &pass));

  const tp_sizes largest = {sizeof largest, .extent = extent};
  check(tp_pass_reserve(pass, &largest));
  tp_shape result; /* {height, width, 4} */
  check(tp_model_get_output_shape(model, &largest, 0, &result));
  // end

  engine_create_frames(&engine, extent, (VkExtent2D){(uint32_t)result.extents[1], (uint32_t)result.extents[0]});
  for (int count = 0; count < 10; ++count) {
    engine_begin_frame(&engine);
    // begin call
    record_network(&engine, pass, &engine.frame->scene, &engine.frame->target);
    // end
    engine_end_frame(&engine);
  }
  engine_finish(&engine, "scene.ppm", "result.ppm");

  // begin cleanup
  tp_pass_destroy(pass);
  tp_model_destroy(model);
  tp_context_destroy(context);
  // end
  engine_destroy(&engine);
  return 0;
}
// clang-format on
