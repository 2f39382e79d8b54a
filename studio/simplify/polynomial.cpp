// Forsythe's method: "Generation and Use of Orthogonal Polynomials for Data-Fitting with a Digital Computer" (1957).
#include "studio/simplify/polynomial.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace studio::simplify {
namespace {

double value_at(std::span<const double> coefficients, double t) {
  double value = 0;
  for (size_t power = coefficients.size(); power-- > 0;) value = value * t + coefficients[power];
  return value;
}

bool strays(std::span<const double> coefficients, std::span<const Point> points) {
  constexpr int kPlaces = 32;
  const auto [low, high] = std::ranges::minmax(points, {}, &Point::y);
  for (int place = -kPlaces; place <= kPlaces; ++place) {
    const double value = value_at(coefficients, 1.0 * place / kPlaces);
    if (std::abs(value - (low.y + high.y) / 2) > 0.75 * (high.y - low.y)) return true;
  }
  return false;
}

}  // namespace

Polynomial fit_polynomial(std::span<const Point> points, int degree) {
  Polynomial fit{.coefficients = std::vector<double>(degree + 1), .error = std::numeric_limits<double>::infinity()};
  if (points.empty()) return fit;
  const auto [least, most] = std::ranges::minmax(points, {}, &Point::x);
  if (!(most.x - least.x > 1e-3 * std::max({std::abs(least.x), std::abs(most.x), 1e-9}))) return fit;
  fit.scale = 2 / (most.x - least.x);
  fit.offset = -1 - least.x * fit.scale;

  std::vector<double> basis(degree + 2), earlier(degree + 2);
  basis[0] = 1;
  double earlier_norm = 1, unexplained = 0, variation = 0;
  for (const Point& point : points) unexplained += point.y * point.y;
  for (int order = 0; order <= degree; ++order) {
    double norm = 0, moment = 0, overlap = 0;
    for (const Point& point : points) {
      const double t = point.x * fit.scale + fit.offset, value = value_at(basis, t);
      norm += value * value;
      moment += value * value * t;
      overlap += value * point.y;
    }
    if (norm < 1e-9) return fit;
    unexplained -= overlap * overlap / norm;
    if (order == 0) variation = unexplained;
    for (int power = 0; power <= order; ++power) fit.coefficients[power] += overlap / norm * basis[power];
    for (int power = order + 1; power >= 0; --power) {
      earlier[power] =
          (power > 0 ? basis[power - 1] : 0) - moment / norm * basis[power] - norm / earlier_norm * earlier[power];
    }
    basis.swap(earlier);
    earlier_norm = norm;
  }
  if (variation > 0 && !strays(fit.coefficients, points)) fit.error = std::sqrt(std::max(unexplained, 0.0) / variation);
  return fit;
}

}  // namespace studio::simplify
