// Index arithmetic, for both languages. A zero divisor gives 0.
DEVICE int divide(int a, int b) { return b == 0 ? 0 : a / b; }
DEVICE int divide_naturals(int a, int b) { return int(uint(a) / uint(max(b, 1))) * min(b, 1); }
DEVICE int floor_divide(int a, int b) {
  const int quotient = divide(a, b);
  return quotient - int(b != 0 && quotient * b != a && (a < 0) != (b < 0));
}

DEVICE int reflect_index(int index, int extent) {
  const int period = 2 * extent - 2;
  index = abs(index);
  if (index > period) index = period > 0 ? index % period : 0;
  return index < extent ? index : period - index;
}
