// Fits a polynomial to points by least squares.
#pragma once

#include <span>
#include <vector>

namespace studio::simplify {

struct Point {
  double x = 0, y = 0;
};

struct Polynomial {
  double scale = 1, offset = 0;      // t = x * scale + offset is from -1 to 1 over the points
  std::vector<double> coefficients;  // of the powers of t, from 0 up
  // The root of the mean squared error, over the deviation of y. Infinite if the points do not settle the polynomial,
  // or if it strays from their range between them.
  double error = 0;
};

Polynomial fit_polynomial(std::span<const Point> points, int degree);

}  // namespace studio::simplify
