// Wellons's lowbias32.
#ifndef HASH_GLSL
#define HASH_GLSL

uint hash_bits(uint x) {
  x = (x ^ x >> 16) * 0x7feb352du;
  x = (x ^ x >> 15) * 0x846ca68bu;
  return x ^ x >> 16;
}

#endif
