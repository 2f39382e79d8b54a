// Users' GLSL at run time: reads it, and puts it through glslang. All of it is thread-safe.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace render {

// One of the renderer's own shaders, by its path from the project's root, which is how a source includes it.
std::optional<std::string_view> own_shader(std::string_view path);

// The file as UTF-8, with what it includes from its own folder put in place, and without #version. `mark_lines` adds
// the #line directives by which errors name the right file and line.
std::string read_glsl(const std::string& path, bool mark_lines);

// These two take a compute shader without its #version. They refuse one that is wrong, under `name`.

// Gives SPIR-V for Vulkan 1.2.
std::string compile_shader(const std::string& source, const std::string& name);
// Gives glslang's syntax tree, as it prints it. Functions need no bodies, and there need be no main.
std::string print_syntax_tree(const std::string& source, const std::string& name);

}  // namespace render
