// A lower shading rate. A group of 8x8 threads shades a lattice with a spacing of TP_RATE pixels, and interpolates
// between its points. Pixels with no like point beside them, or whose points differ by more than TP_TOLERANCE, are
// then shaded too. Tiles share no pixels, so a shader may work in place.
//
// It needs TpContext, TpGuide and TP_VALUES, and the functions tp_guide, tp_alike, tp_shade and tp_fill.
const int tp_side = 8, tp_threads = tp_side * tp_side, tp_tile = (tp_side - 1) * TP_RATE + 1;

#ifdef TP_FITS_HALVES
shared uvec2 tp_lattice[TP_VALUES][tp_threads];
uvec2 tp_pack(vec4 value) { return uvec2(packHalf2x16(value.xy), packHalf2x16(value.zw)); }
vec4 tp_unpack(uvec2 value) { return vec4(unpackHalf2x16(value.x), unpackHalf2x16(value.y)); }
#else
shared vec4 tp_lattice[TP_VALUES][tp_threads];
vec4 tp_pack(vec4 value) { return value; }
vec4 tp_unpack(vec4 value) { return value; }
#endif
shared uint tp_queue[tp_threads];  // a cell's number, and above it a bit for each pixel that is still to be shaded
shared uint tp_queued;

ivec2 tp_point(int cell) { return ivec2(gl_WorkGroupID.xy) * tp_tile + ivec2(cell % tp_side, cell / tp_side) * TP_RATE; }

// Relative to the values, where they pass 1. NaN is never smooth.
bool tp_is_smooth(int corners[4], vec4 weights) {
  bool is_smooth = true;
  for (int v = 0; v < TP_VALUES; ++v) {
    vec4 low = vec4(1e30), high = vec4(-1e30);
    for (int c = 0; c < 4; ++c) {
      if (weights[c] == 0) continue;
      low = min(low, tp_unpack(tp_lattice[v][corners[c]]));
      high = max(high, tp_unpack(tp_lattice[v][corners[c]]));
    }
    is_smooth = is_smooth && all(lessThanEqual(high - low, float(TP_TOLERANCE) * max(abs(high), 1)));
  }
  return is_smooth;
}

// Gives a bit for each of the cell's pixels that it could not fill.
uint tp_fill_cell(TpContext context, int cell) {
  const ivec2 more = ivec2(cell % tp_side < tp_side - 1, cell / tp_side < tp_side - 1);
  const int corners[4] = {cell, cell + more.x, cell + more.y * tp_side, cell + more.x + more.y * tp_side};
  TpGuide guides[4];
  for (int c = 0; c < 4; ++c) guides[c] = tp_guide(context, tp_point(corners[c]));
  uint left = 0;
  for (int i = 1; i < TP_RATE * TP_RATE; ++i) {
    const ivec2 offset = ivec2(i % TP_RATE, i / TP_RATE), place = tp_point(cell) + offset;
    if (any(greaterThan(offset, more * TP_RATE))) continue;
    const TpGuide guide = tp_guide(context, place);
    if (!guide.wanted) continue;
    const vec2 share = vec2(offset) / TP_RATE;
    vec4 weights = vec4(1 - share.x, share.x, 1 - share.x, share.x) * vec4(1 - share.yy, share.yy);
    for (int c = 0; c < 4; ++c) weights[c] = guides[c].wanted && tp_alike(guide, guides[c]) ? weights[c] : 0;
    const float total = weights.x + weights.y + weights.z + weights.w;
    if (total == 0 || (TP_TOLERANCE < 1 && !tp_is_smooth(corners, weights))) {
      left |= 1u << i;
      continue;
    }
    vec4 values[TP_VALUES];
    for (int v = 0; v < TP_VALUES; ++v) {
      values[v] = vec4(0);
      for (int c = 0; c < 4; ++c) values[v] += weights[c] / total * tp_unpack(tp_lattice[v][corners[c]]);
    }
    tp_fill(context, place, values);
  }
  return left;
}

void tp_shade_coarsely(TpContext context) {
  const int cell = int(gl_LocalInvocationIndex);
  vec4 values[TP_VALUES];
  for (int v = 0; v < TP_VALUES; ++v) values[v] = vec4(0);
  if (tp_guide(context, tp_point(cell)).wanted) tp_shade(context, tp_point(cell), values);
  for (int v = 0; v < TP_VALUES; ++v) tp_lattice[v][cell] = tp_pack(values[v]);
  if (cell == 0) tp_queued = 0;
  barrier();

  const uint left = tp_fill_cell(context, cell);
  if (left != 0) tp_queue[atomicAdd(tp_queued, 1)] = cell + left * tp_threads;
  barrier();

  // The threads take the queue's pixels in turn, so that none idles while there is work.
  for (int item = cell, entry = 0; entry < int(tp_queued);) {
    int pixels = int(tp_queue[entry]) / tp_threads;
    while (item >= bitCount(pixels) && ++entry < int(tp_queued)) {
      item -= bitCount(pixels);
      pixels = int(tp_queue[entry]) / tp_threads;
    }
    if (entry == int(tp_queued)) break;
    for (int skipped = 0; skipped < item; ++skipped) pixels &= pixels - 1;
    const int i = findLSB(pixels);
    tp_shade(context, tp_point(int(tp_queue[entry]) % tp_threads) + ivec2(i % TP_RATE, i / TP_RATE), values);
    item += tp_threads;
  }
}
