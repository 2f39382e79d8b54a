// Orthographic maps of a mesh in the unit sphere, which tell how far it reaches along a direction.

// Columns across the map, and then the direction.
mat3 map_axes(vec3 direction) {
  const vec3 across = normalize(cross(direction, abs(direction.y) < 0.9 ? vec3(0, 1, 0) : vec3(1, 0, 0)));
  return mat3(across, cross(direction, across), direction);
}

// (x, y) in texels, and the height along the direction.
vec3 to_map(mat3 axes, vec3 point, int size) {
  const vec3 p = point * axes;
  return vec3((p.xy + 1) * 0.5 * size, p.z);
}

// Greater heights have smaller keys, and an empty texel has the largest key of all.
uint height_key(float height) { return floatBitsToUint(max(2 - height, 0)); }
