// Symbolic extents: integer expressions over a graph's symbols, such as its input's height.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tensorpass {

// An immutable expression in a canonical form, so that 2 * (16 * h / 2) == 16 * h. Symbols are at least 1.
class Dim {
 public:
  enum class Kind : uint8_t { Constant, Symbol, Add, Multiply, FloorDivide, Min, Max };
  struct Form;

  Dim(int64_t value = 0);  // NOLINT(google-explicit-constructor): a number is an extent
  static Dim symbol(int index);

  std::optional<int64_t> constant() const;
  // Allocates nothing. A division by zero gives 0, and an overflow saturates.
  int64_t evaluate(std::span<const int64_t> symbols) const;
  // The outermost operation, for code that prints or translates the expression.
  Form form() const;
  std::string to_string(std::span<const std::string> symbol_names = {}) const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim floor_div(const Dim& a, const Dim& b);
  friend Dim min(const Dim& a, const Dim& b);
  friend Dim max(const Dim& a, const Dim& b);
  // True when the forms are the same. Unequal forms may still have equal values.
  friend bool operator==(const Dim& a, const Dim& b);
  // True when a >= b can be shown for all symbols. False proves nothing.
  friend bool known_at_least(const Dim& a, const Dim& b);

 private:
  struct Polynomial;
  int64_t offset_ = 0;
  std::shared_ptr<const Polynomial> terms_;  // null for a constant
};

struct Dim::Form {
  Kind kind = Kind::Constant;
  int64_t value = 0;  // the constant, or the symbol's index
  Dim left, right;
};

inline Dim ceil_div(const Dim& a, const Dim& b) { return floor_div(a + b - 1, b); }

using Shape = std::vector<Dim>;

Dim element_count(const Shape& shape);
// Replaces symbol i with values[i].
Dim substitute(const Dim& dim, std::span<const Dim> values);
std::vector<int64_t> evaluate(const Shape& shape, std::span<const int64_t> symbols);
std::optional<std::vector<int64_t>> constant_shape(const Shape& shape);
// As "[1, 3, 2*height, 2*width]".
std::string to_string(const Shape& shape, std::span<const std::string> symbol_names = {});

}  // namespace tensorpass
