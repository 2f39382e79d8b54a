// A posed scene as one list of triangles, in the form that the differentiable renderer draws.
#pragma once

#include "render/scene/pose.h"
#include "studio/light/light_file.h"

namespace studio {

// The last three multiply the material's factors.
struct MeshVertex {
  glm::vec3 position{0};
  glm::vec3 normal{0};
  glm::vec2 uv{0};
  glm::vec3 color{1};
  float roughness = 1;
  float metalness = 1;
};

// Linear colours, and alpha.
struct Texture {
  glm::uvec2 size{0};
  std::vector<glm::vec4> texels;
  render::Wrap wrap_u = render::Wrap::Repeat, wrap_v = render::Wrap::Repeat;
  bool mipmapped = true;

  Texture halved() const;
  // The nearest texel, or white if there are none.
  glm::vec4 at(glm::vec2 uv) const;
};

struct MeshMaterial {
  std::string name;
  MaterialFactors factors;
  float specular = 1;
  Texture color;
};

// It lies in the unit sphere: a position p is at center + radius * p in the world.
struct Mesh {
  std::vector<MeshVertex> vertices;
  std::vector<glm::uvec4> triangles;  // three vertices, counter-clockwise about their normals, and a material
  std::vector<MeshMaterial> materials;
  glm::vec3 center{0};
  float radius = 1;
};

// Shadows are kept at the vertices, so edges are split until they span a few pixels of an image `detail` wide. Throws
// kit::InputError if there is no triangle.
Mesh make_mesh(const render::Scene& scene, const render::Pose& pose, uint32_t detail);

// Takes a light file's factors, if its materials have the names of the mesh's.
void apply_materials(std::span<const NamedMaterial> materials, Mesh& mesh);

// Moves a mesh whose positions are the world's into the unit sphere, and drops the vertices of no triangle.
void fit_into_unit_sphere(Mesh& mesh);

// Each edge's ends, and the third vertex of the triangle on each side; on a border, those two are the same.
std::vector<glm::uvec4> list_edges(const Mesh& mesh);
// `welded` has, for each vertex, the one that stands for all at its place.
std::vector<glm::uvec4> list_edges(std::span<const glm::uvec4> triangles, std::span<const uint32_t> welded);

struct MaterialCover {
  float area = 0;
  glm::vec3 color{0};  // the mean of what multiplies the albedo factor
};

// For each material.
std::vector<MaterialCover> measure_materials(const Mesh& mesh);

}  // namespace studio
