// A tensor as a picture, for users' kernels in both languages. Loads repeat the edge, and stores outside do nothing.
TP_INLINE float load(TP_TENSOR tensor, int x, int y, int channel) {
  x = min(max(x, 0), tensor.width - 1);
  y = min(max(y, 0), tensor.height - 1);
  if (uint(channel) >= uint(tensor.channels)) return channel == 3 ? 1.0f : 0.0f;
  return float(load(tensor, channel * tensor.channel_stride + y * tensor.row_stride + x * tensor.column_stride));
}
TP_INLINE TP_VECTOR load(TP_TENSOR tensor, int x, int y) {
  return TP_MAKE_VECTOR(load(tensor, x, y, 0), load(tensor, x, y, 1), load(tensor, x, y, 2), load(tensor, x, y, 3));
}

// Bilinear, with pixel centres at 0.5.
TP_INLINE float sample(TP_TENSOR tensor, float x, float y, int channel) {
  const float left = floor(x - 0.5f), top = floor(y - 0.5f), across = x - 0.5f - left, down = y - 0.5f - top;
  const int i = int(left), j = int(top);
  return (load(tensor, i, j, channel) * (1.0f - across) + load(tensor, i + 1, j, channel) * across) * (1.0f - down) +
         (load(tensor, i, j + 1, channel) * (1.0f - across) + load(tensor, i + 1, j + 1, channel) * across) * down;
}
TP_INLINE TP_VECTOR sample(TP_TENSOR tensor, float x, float y) {
  return TP_MAKE_VECTOR(sample(tensor, x, y, 0), sample(tensor, x, y, 1), sample(tensor, x, y, 2),
                        sample(tensor, x, y, 3));
}

TP_INLINE void store(TP_TENSOR tensor, int x, int y, int channel, float value) {
  if (uint(x) >= uint(tensor.width) || uint(y) >= uint(tensor.height) || uint(channel) >= uint(tensor.channels)) return;
  store(tensor, channel * tensor.channel_stride + y * tensor.row_stride + x * tensor.column_stride, value);
}
TP_INLINE void store(TP_TENSOR tensor, int x, int y, TP_VECTOR value) {
  store(tensor, x, y, 0, value.x);
  store(tensor, x, y, 1, value.y);
  store(tensor, x, y, 2, value.z);
  store(tensor, x, y, 3, value.w);
}
