// What a material function is given. It is `void material(Point point, inout Material surface)`.
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 8, local_size_y = 8) in;

struct Point {
  vec3 position;        // in the world
  vec3 model_position;  // in the mesh's own space
  vec3 to_viewer;       // a unit vector
  vec2 uv;
  float depth;      // along the view axis
  float footprint;  // the width of a pixel on the surface, in the world's units
};

// It starts as the scene's own material has it there.
struct Material {
  vec3 base_color;
  float roughness, metallic, occlusion;
  vec3 normal;  // in the world
  vec3 emission;
};
