// What the readers of scene files share: limits, checks, and the pieces of text formats.
#pragma once

#include <glm/vector_relational.hpp>

#include "render/scene/scene.h"

namespace render {

namespace limits = tensorpass::limits;

// `things` is a plural noun.
void check_limit(size_t count, size_t limit, const char* things);

// False for NaN too. The limit leaves room to square a distance.
inline constexpr float kMaxMagnitude = 1e17F;
inline bool in_range(double number) { return std::abs(number) < kMaxMagnitude; }
template <glm::length_t N>
bool in_range(const glm::vec<N, float>& vector) {
  return glm::all(glm::lessThan(glm::abs(vector), glm::vec<N, float>(kMaxMagnitude)));
}

// Refuses a number that is not in range.
float checked_float(double number);

// Each text is kept once, and only the first hundred.
void warn(Scene& scene, const std::string& text);

// Returns its index.
uint32_t add_image(Scene& scene, kit::Image image);
std::optional<uint32_t> add_image_or_warn(Scene& scene, const std::string& path);

// The path of a file that the file at `path` names. Windows separators are understood.
std::string path_beside(const std::string& path, std::string name);
// The same for formats whose exporters write quotes, and paths on their own machine: it also tries the bare name.
std::string locate_beside(const std::string& path, std::string_view name);
// One name for each file that exists, however it is spelled.
std::optional<std::string> canonical_file(const std::string& path);

// Ends every reader: refuses a scene that is empty, out of range or past a limit, zeroes attributes that are not
// finite, and places the opening camera.
void finish_reading(Scene& scene);

// For formats that say nothing about a surface.
Material plain_material();
glm::vec4 linear_from_srgb(const glm::vec4& color);

// Appends triangles that cover a polygon of the scene's vertices, which may be concave, with its winding.
void triangulate(const Scene& scene, std::span<const uint32_t> polygon, std::vector<uint32_t>& triangles);

// Adds a primitive to the scene's last node, unless there are no triangles.
void add_triangles(Scene& scene, std::span<const uint32_t> triangles, uint32_t material);

// These take a piece from the front of `text`. A line ends with LF, CR or both.
std::string_view take_line(std::string_view& text);
std::string_view take_word(std::string_view& text);

std::string_view trim(std::string_view text);
std::string_view without_byte_order_mark(std::string_view text);
std::optional<double> parse_number(std::string_view word);
// Refuses anything else.
double to_number(std::string_view word);

}  // namespace render
