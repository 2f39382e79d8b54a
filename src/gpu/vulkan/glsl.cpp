// Drives glslang through its C interface.
#include "gpu/vulkan/glsl.h"

#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>

#include <memory>

#include "base/error.h"

namespace tensorpass {

std::string glsl_compiler_identity() {
  glslang_version_t version{};
  glslang_get_version(&version);
  return fmt::format("glslang {}.{}.{}{} vulkan1.2", version.major, version.minor, version.patch, version.flavor);
}

std::string compile_glsl(const std::string& source, const std::string& name) {
  // glslang counts its users, and its tables are slow to build, so this use is never ended.
  [[maybe_unused]] static const int started = glslang_initialize_process();

  const auto messages = static_cast<glslang_messages_t>(GLSLANG_MSG_SPV_RULES_BIT | GLSLANG_MSG_VULKAN_RULES_BIT);
  const glslang_input_t input{.language = GLSLANG_SOURCE_GLSL,
                              .stage = GLSLANG_STAGE_COMPUTE,
                              .client = GLSLANG_CLIENT_VULKAN,
                              .client_version = GLSLANG_TARGET_VULKAN_1_2,
                              .target_language = GLSLANG_TARGET_SPV,
                              .target_language_version = GLSLANG_TARGET_SPV_1_5,
                              .code = source.c_str(),
                              .default_version = 460,
                              .default_profile = GLSLANG_NO_PROFILE,
                              .messages = messages,
                              .resource = glslang_default_resource()};
  const std::unique_ptr<glslang_shader_t, decltype(&glslang_shader_delete)> shader(glslang_shader_create(&input),
                                                                                   glslang_shader_delete);
  if (glslang_shader_preprocess(shader.get(), &input) == 0 || glslang_shader_parse(shader.get(), &input) == 0) {
    fail(ErrorCode::Internal, "shader {} does not compile:\n{}", name, glslang_shader_get_info_log(shader.get()));
  }
  const std::unique_ptr<glslang_program_t, decltype(&glslang_program_delete)> program(glslang_program_create(),
                                                                                      glslang_program_delete);
  glslang_program_add_shader(program.get(), shader.get());
  if (glslang_program_link(program.get(), messages) == 0) {
    fail(ErrorCode::Internal, "shader {} does not link:\n{}", name, glslang_program_get_info_log(program.get()));
  }
  glslang_spv_options_t options{.disable_optimizer = true};  // every driver optimises
  glslang_program_SPIRV_generate_with_options(program.get(), GLSLANG_STAGE_COMPUTE, &options);
  return {reinterpret_cast<const char*>(glslang_program_SPIRV_get_ptr(program.get())),
          glslang_program_SPIRV_get_size(program.get()) * sizeof(uint32_t)};
}

}  // namespace tensorpass
