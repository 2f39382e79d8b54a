// Follows a user's includes, and drives glslang with the renderer's own shaders to include.
#include "render/variants/glsl.h"

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/path.h"
#include "base/text.h"
#include "kit/files/file.h"
#include "own_shaders.h"

namespace render {
namespace {

constexpr std::string_view kBuiltInSsao = "builtin:ssao";

// What follows "#word" on a line; nothing if the line is not that directive.
std::optional<std::string_view> after_directive(std::string_view line, std::string_view word) {
  for (const std::string_view part : {std::string_view("#"), word, std::string_view()}) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    if (!line.starts_with(part)) return std::nullopt;
    line.remove_prefix(part.size());
  }
  return line;
}

class GlslReader {
 public:
  explicit GlslReader(bool mark_lines) : mark_lines_(mark_lines) {}

  void add_file(const std::string& path) {
    const std::string text =
        path == kBuiltInSsao ? std::string(*own_shader("render/passes/ssao.comp"))
                             : tensorpass::to_utf8(kit::as_text(kit::read_file(path, tensorpass::limits::kTextBytes)));
    if (text.find('\0') != std::string::npos) kit::refuse("{}: it is not a text file", path);
    if (++file_count_ > tensorpass::limits::kKernelFiles || source.size() > tensorpass::limits::kTextBytes ||
        std::ssize(open_) > tensorpass::limits::kTextDepth) {
      kit::refuse("{}: the includes are too many, too long or too deep", path);
    }
    open_.push_back(tensorpass::native_path(path).lexically_normal());
    int number = 1;
    mark(number, path);
    for (const std::string_view line : tensorpass::split_lines(text)) {
      ++number;
      if (replace_directive(line)) {
        mark(number, path);
      } else {
        (source += line) += '\n';
      }
    }
    open_.pop_back();
  }

  std::string source;

 private:
  void mark(int number, std::string path) {
    std::ranges::replace_if(path, [](char letter) { return letter == '"' || letter == '\\' || letter == '\n'; }, '/');
    if (mark_lines_) source += fmt::format("#line {} \"{}\"\n", number, path);
  }

  // An include that is not found is left to the compiler, since its branch may not be taken.
  bool replace_directive(std::string_view line) {
    if (after_directive(line, "version")) return true;
    if (after_directive(line, "pragma").value_or("").starts_with("once")) {
      once_.insert(open_.back());
      return true;
    }
    const std::string_view quoted = after_directive(line, "include").value_or("");
    const size_t end = quoted.find_first_of("\">", 1);
    if (end == std::string_view::npos) return false;
    std::string name(quoted.substr(1, end - 1));
    std::ranges::replace(name, '\\', '/');
    const auto file = (open_.back().parent_path() / tensorpass::native_path(name)).lexically_normal();
    std::error_code ignored;
    if (own_shader(name) || !std::filesystem::exists(file, ignored)) return false;
    if (!once_.contains(file) && std::ranges::count(open_, file) == 0) add_file(tensorpass::utf8_path(file));
    return true;
  }

  bool mark_lines_;
  size_t file_count_ = 0;
  std::vector<std::filesystem::path> open_;
  std::set<std::filesystem::path> once_;
};

class OwnIncluder : public glslang::TShader::Includer {
 public:
  IncludeResult* includeSystem(const char* name, const char* /*includer*/, size_t /*depth*/) override {
    const std::optional<std::string_view> text = own_shader(name);
    return text ? new IncludeResult(name, text->data(), text->size(), nullptr) : nullptr;
  }
  void releaseInclude(IncludeResult* result) override { delete result; }
};

[[noreturn]] void refuse_shader(const std::string& name, const char* log) {
  constexpr std::string_view kError = "ERROR: ";
  std::string message = name + " does not compile";
  for (const std::string_view line : tensorpass::split_lines(log)) {
    if (line.starts_with(kError) && line.find("compilation terminated") == std::string_view::npos &&
        line.find("compilation errors") == std::string_view::npos) {
      (message += "\n  ") += line.substr(kError.size());
    }
  }
  throw kit::InputError(message);
}

class ParsedShader {
 public:
  ParsedShader(const std::string& source, const std::string& name, EShMessages messages) {
    const std::array<const char*, 2> texts{"#version 460\n#extension GL_GOOGLE_include_directive : require\n",
                                           source.c_str()};
    shader.setStrings(texts.data(), texts.size());
    shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
    shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_2);
    shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_5);
    OwnIncluder includer;
    if (!shader.parse(GetDefaultResources(), 460, false, messages, includer)) refuse_shader(name, shader.getInfoLog());
  }

  glslang::TShader shader{stage()};

 private:
  // glslang counts its users, and its tables are slow to build, so this use is never ended.
  static EShLanguage stage() {
    [[maybe_unused]] static const bool started = glslang::InitializeProcess();
    return EShLangCompute;
  }
};

constexpr auto kVulkanRules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);

}  // namespace

std::optional<std::string_view> own_shader(std::string_view path) {
  static const std::map<std::string_view, std::string_view> shaders{TP_OWN_SHADERS};
  const auto found = shaders.find(path);
  return found != shaders.end() ? std::optional(found->second) : std::nullopt;
}

std::string read_glsl(const std::string& path, bool mark_lines) {
  GlslReader reader(mark_lines);
  reader.add_file(path);
  return std::move(reader.source);
}

std::string compile_shader(const std::string& source, const std::string& name) {
  ParsedShader parsed(source, name, kVulkanRules);
  glslang::TProgram program;
  program.addShader(&parsed.shader);
  if (!program.link(kVulkanRules)) refuse_shader(name, program.getInfoLog());
  std::vector<unsigned> words;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), words);
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(unsigned)};
}

std::string print_syntax_tree(const std::string& source, const std::string& name) {
  return ParsedShader(source, name, static_cast<EShMessages>(kVulkanRules | EShMsgAST)).shader.getInfoDebugLog();
}

}  // namespace render
