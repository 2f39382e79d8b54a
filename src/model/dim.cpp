// Keeps extents as sorted polynomials whose variables are symbols, quotients, minima and maxima.
#include "model/dim.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "model/scalar.h"

namespace tensorpass {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Bounds the time and the stack that a malformed model can make an expression take.
constexpr size_t kMaxAtoms = 1000;

int64_t saturating_add(int64_t a, int64_t b) {
  if (b > 0 && a > kLargest - b) return kLargest;
  if (b < 0 && a < -kLargest - b) return -kLargest;
  return a + b;
}

int64_t saturating_multiply(int64_t a, int64_t b) {
  const double estimate = static_cast<double>(a) * static_cast<double>(b);
  if (std::abs(estimate) < 9.2e18) return a * b;
  return estimate < 0 ? -kLargest : kLargest;
}

int64_t floor_quotient(int64_t a, int64_t b) { return apply(ScalarOp::FloorDivide, a, b); }

struct Interval {
  double low = 0, high = 0;

  Interval operator+(const Interval& other) const { return {low + other.low, high + other.high}; }
  Interval operator*(const Interval& other) const {
    const auto times = [](double a, double b) { return a == 0 || b == 0 ? 0 : a * b; };
    const auto [least, most] =
        std::minmax({times(low, other.low), times(low, other.high), times(high, other.low), times(high, other.high)});
    return {least, most};
  }
};

Interval exactly(double value) { return {value, value}; }
Interval exactly(int64_t value) { return exactly(static_cast<double>(value)); }

}  // namespace

struct Dim::Polynomial {
  using Atom = Form;                   // a Symbol, FloorDivide, Min or Max
  using Monomial = std::vector<Atom>;  // a sorted product
  struct Term {
    int64_t coefficient = 1;
    Monomial atoms;
  };
  using Terms = std::vector<Term>;

  Terms terms;  // sorted, none constant
  size_t atom_count = 0;
  Interval range;  // of the terms' sum

  static std::span<const Term> terms_of(const Dim& dim) {
    return dim.terms_ ? std::span<const Term>(dim.terms_->terms) : std::span<const Term>();
  }

  // The terms, led by the constant one unless it is zero.
  static Terms expand(const Dim& dim) {
    Terms all;
    if (dim.offset_ != 0) all.push_back({dim.offset_, {}});
    all.insert(all.end(), terms_of(dim).begin(), terms_of(dim).end());
    return all;
  }

  static std::strong_ordering order(const Atom& a, const Atom& b) {
    if (a.kind != b.kind) return a.kind <=> b.kind;
    if (a.value != b.value) return a.value <=> b.value;
    const auto by_left = order(a.left, b.left);
    return std::is_neq(by_left) ? by_left : order(a.right, b.right);
  }

  // By degree first, which multiplication preserves, as long division needs.
  static std::strong_ordering order(const Monomial& a, const Monomial& b) {
    auto result = a.size() <=> b.size();
    for (size_t i = 0; i < a.size() && std::is_eq(result); ++i) result = order(a[i], b[i]);
    return result;
  }

  static std::strong_ordering order(const Dim& a, const Dim& b) {
    if (a.offset_ != b.offset_ || a.terms_ == b.terms_) return a.offset_ <=> b.offset_;
    const auto left = terms_of(a);
    const auto right = terms_of(b);
    auto result = left.size() <=> right.size();
    for (size_t i = 0; i < left.size() && std::is_eq(result); ++i) {
      result = left[i].coefficient <=> right[i].coefficient;
      if (std::is_eq(result)) result = order(left[i].atoms, right[i].atoms);
    }
    return result;
  }

  static bool precedes(const Atom& a, const Atom& b) { return std::is_lt(order(a, b)); }
  static size_t size_of(const Dim& dim) { return dim.terms_ ? dim.terms_->atom_count : 0; }

  static Dim collect(Terms all) {
    std::ranges::sort(all, [](const Term& a, const Term& b) { return std::is_lt(order(a.atoms, b.atoms)); });
    Dim result;
    Polynomial sum;
    for (Term& term : all) {
      if (term.atoms.empty()) {
        result.offset_ = saturating_add(result.offset_, term.coefficient);
      } else if (!sum.terms.empty() && std::is_eq(order(sum.terms.back().atoms, term.atoms))) {
        sum.terms.back().coefficient = saturating_add(sum.terms.back().coefficient, term.coefficient);
      } else {
        sum.terms.push_back(std::move(term));
      }
    }
    std::erase_if(sum.terms, [](const Term& term) { return term.coefficient == 0; });
    for (const Term& term : sum.terms) {
      sum.range = sum.range + exactly(term.coefficient) * range_of(term.atoms);
      for (const Atom& atom : term.atoms) sum.atom_count += 1 + size_of(atom.left) + size_of(atom.right);
    }
    if (sum.atom_count > kMaxAtoms) fail(ErrorCode::Unsupported, "an extent is too complicated an expression");
    if (!sum.terms.empty()) result.terms_ = std::make_shared<const Polynomial>(std::move(sum));
    return result;
  }

  static Dim of(Atom atom) { return collect({Term{1, {std::move(atom)}}}); }

  static Interval range_of(const Dim& dim) {
    return exactly(dim.offset_) + (dim.terms_ ? dim.terms_->range : Interval{});
  }

  static Interval range_of(const Atom& atom) {
    const Interval a = range_of(atom.left);
    const Interval b = range_of(atom.right);
    switch (atom.kind) {
      case Kind::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
      case Kind::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
      case Kind::FloorDivide:
        if (atom.right.constant()) return {std::floor(a.low / b.low), std::floor(a.high / b.low)};
        return a.low >= 0 && b.low >= 0 ? Interval{0, a.high} : Interval{-kInfinity, kInfinity};
      default: return {1, kInfinity};
    }
  }

  static Interval range_of(const Monomial& atoms) {
    Interval product{1, 1};
    for (const Atom& atom : atoms) product = product * range_of(atom);
    return product;
  }

  static bool is_quotient_by_constant(const Term& term) {
    return term.atoms.size() == 1 && term.atoms[0].kind == Kind::FloorDivide && term.atoms[0].right.constant();
  }

  // Treats x / c as a real number less a bounded remainder, so that terms cancel: 16 * ((h + 15) / 16) - h >= 0.
  static bool is_never_negative(const Dim& dim) {
    if (range_of(dim).low >= 0) return true;
    const auto all = terms_of(dim);
    const auto quotient = std::ranges::find_if(all, is_quotient_by_constant);
    if (quotient == all.end()) return false;
    const Atom& atom = quotient->atoms[0];
    const Dim least = quotient->coefficient > 0 ? atom.left - (atom.right - 1) : atom.left;
    const Dim scaled = (dim - collect({*quotient})) * atom.right + least * quotient->coefficient;
    return is_never_negative(scaled + (atom.right - 1));  // dim > -1 is enough for an integer
  }

  static Dim divide_by_constant(const Dim& dividend, int64_t divisor) {
    // Makes h + (-h mod c) the same form as c * ceil(h / c).
    const auto all = terms_of(dividend);
    const auto first = std::ranges::find_if(all, [&](const Term& term) { return term.coefficient % divisor != 0; });
    if (divisor > 2 && first != all.end() && (first->coefficient % divisor + 1) % divisor == 0) {
      return 0 - divide_by_constant(Dim(divisor - 1) - dividend, divisor);
    }
    Terms whole;
    Terms rest;
    int64_t common = divisor;
    for (const Term& term : expand(dividend)) {
      const int64_t remainder = term.coefficient % divisor + (term.coefficient % divisor < 0 ? divisor : 0);
      whole.push_back({floor_quotient(term.coefficient, divisor), term.atoms});
      rest.push_back({remainder, term.atoms});
      if (!term.atoms.empty()) common = std::gcd(common, remainder);
    }
    for (Term& term : rest) term.coefficient /= common;
    return collect(whole) + divide_reduced(collect(rest), divisor / common);
  }

  // Every coefficient is below the divisor, and they share no factor with it.
  static Dim divide_reduced(const Dim& dividend, int64_t divisor) {
    if (dividend.constant()) return 0;
    for (const Term& term : terms_of(dividend)) {
      if (term.coefficient != 1 || !is_quotient_by_constant(term)) continue;
      const Atom& inner = term.atoms[0];  // (x / a + y) / b == (x + a * y) / (a * b)
      return floor_div(inner.left + (dividend - of(inner)) * inner.right, inner.right * divisor);
    }
    const Atom atom{Kind::FloorDivide, 0, dividend, divisor};
    const Interval range = range_of(atom);
    return range.low == range.high ? Dim(static_cast<int64_t>(range.low)) : of(atom);
  }

  // Long division; nothing if it leaves a remainder.
  static std::optional<Dim> divide_exactly(Dim dividend, const Dim& divisor) {
    const Term& lead = terms_of(divisor).back();
    Dim quotient;
    while (dividend.terms_) {
      const Term& top = terms_of(dividend).back();
      if (top.coefficient % lead.coefficient != 0 || !std::ranges::includes(top.atoms, lead.atoms, precedes)) break;
      Term factor{top.coefficient / lead.coefficient, {}};
      std::ranges::set_difference(top.atoms, lead.atoms, std::back_inserter(factor.atoms), precedes);
      const Dim step = collect({factor});
      quotient = quotient + step;
      dividend = dividend - step * divisor;
    }
    return dividend == 0 ? std::optional(quotient) : std::nullopt;
  }

  static int64_t content(const Dim& dim) {
    int64_t common = 0;
    for (const Term& term : expand(dim)) common = std::gcd(common, std::max(term.coefficient, -kLargest));
    return common;
  }

  static Dim extremum(Kind kind, const Dim& a, const Dim& b) {
    if (known_at_least(a, b)) return kind == Kind::Max ? a : b;
    if (known_at_least(b, a)) return kind == Kind::Max ? b : a;
    return of(std::is_lt(order(a, b)) ? Atom{kind, 0, a, b} : Atom{kind, 0, b, a});
  }

  static int64_t evaluate(const Atom& atom, std::span<const int64_t> symbols) {
    if (atom.kind == Kind::Symbol) return symbols[static_cast<size_t>(atom.value)];
    const int64_t a = atom.left.evaluate(symbols);
    const int64_t b = atom.right.evaluate(symbols);
    if (atom.kind == Kind::FloorDivide) return floor_quotient(a, b);
    return atom.kind == Kind::Min ? std::min(a, b) : std::max(a, b);
  }

  static std::string print(const Atom& atom, std::span<const std::string> names) {
    if (atom.kind == Kind::Symbol) {
      const auto index = static_cast<size_t>(atom.value);
      return index < names.size() ? names[index] : fmt::format("s{}", index);
    }
    const std::string a = atom.left.to_string(names);
    const std::string b = atom.right.to_string(names);
    if (atom.kind != Kind::FloorDivide) return fmt::format("{}({}, {})", atom.kind == Kind::Min ? "min" : "max", a, b);
    const auto group = [](const std::string& text) {
      return text.find_first_of(" *") == std::string::npos ? text : "(" + text + ")";
    };
    return fmt::format("floor({}/{})", group(a), group(b));
  }
};

Dim::Dim(int64_t value) : offset_(value) {}

Dim Dim::symbol(int index) { return Polynomial::of({Kind::Symbol, index, {}, {}}); }

std::optional<int64_t> Dim::constant() const { return terms_ ? std::nullopt : std::optional(offset_); }

int64_t Dim::evaluate(std::span<const int64_t> symbols) const {
  int64_t sum = offset_;
  for (const auto& term : Polynomial::terms_of(*this)) {
    int64_t product = term.coefficient;
    for (const auto& atom : term.atoms) product = saturating_multiply(product, Polynomial::evaluate(atom, symbols));
    sum = saturating_add(sum, product);
  }
  return sum;
}

Dim::Form Dim::form() const {
  if (!terms_) return {Kind::Constant, offset_, {}, {}};
  if (offset_ != 0) return {Kind::Add, 0, *this - offset_, offset_};
  Polynomial::Term last = terms_->terms.back();
  if (terms_->terms.size() > 1) {
    const Dim right = Polynomial::collect({last});
    return {Kind::Add, 0, *this - right, right};
  }
  if (last.coefficient == 1 && last.atoms.size() == 1) return last.atoms[0];
  const Dim right = Polynomial::of(last.atoms.back());
  last.atoms.pop_back();
  return {Kind::Multiply, 0, Polynomial::collect({last}), right};
}

std::string Dim::to_string(std::span<const std::string> symbol_names) const {
  std::string text;
  const auto append = [&](int64_t coefficient, const std::string& factors) {
    std::string number = std::to_string(coefficient);
    if (!text.empty()) text += coefficient < 0 ? " - " : " + ";
    if (!text.empty() && coefficient < 0) number.erase(0, 1);
    text += number == "1" && !factors.empty() ? factors.substr(1) : number + factors;
  };
  for (const auto& term : Polynomial::terms_of(*this)) {
    std::string factors;
    for (const auto& atom : term.atoms) factors += "*" + Polynomial::print(atom, symbol_names);
    append(term.coefficient, factors);
  }
  if (offset_ != 0 || !terms_) append(offset_, "");
  return text;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (!a.terms_ || !b.terms_) {
    Dim sum = a.terms_ ? a : b;
    sum.offset_ = saturating_add(a.offset_, b.offset_);
    return sum;
  }
  auto terms = Dim::Polynomial::expand(a);
  std::ranges::move(Dim::Polynomial::expand(b), std::back_inserter(terms));
  return Dim::Polynomial::collect(std::move(terms));
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  using Polynomial = Dim::Polynomial;
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (!a.terms_ && !b.terms_) return saturating_multiply(a.offset_, b.offset_);
  Polynomial::Terms terms;
  const auto right = Polynomial::expand(b);
  for (const auto& x : Polynomial::expand(a)) {
    for (const auto& y : right) {
      terms.push_back({saturating_multiply(x.coefficient, y.coefficient), {}});
      std::ranges::merge(x.atoms, y.atoms, std::back_inserter(terms.back().atoms), Polynomial::precedes);
    }
  }
  return Polynomial::collect(std::move(terms));
}

Dim floor_div(const Dim& a, const Dim& b) {
  using Polynomial = Dim::Polynomial;
  if (!b.terms_) {
    if (!a.terms_ || b.offset_ == 0) return floor_quotient(a.offset_, b.offset_);
    return b.offset_ < 0 ? floor_div(a * -1, b * -1) : Polynomial::divide_by_constant(a, b.offset_);
  }
  const int64_t content = Polynomial::content(b);
  if (const auto quotient = Polynomial::divide_exactly(a, floor_div(b, content))) return floor_div(*quotient, content);
  return Polynomial::of({Dim::Kind::FloorDivide, 0, a, b});
}

Dim min(const Dim& a, const Dim& b) { return Dim::Polynomial::extremum(Dim::Kind::Min, a, b); }

Dim max(const Dim& a, const Dim& b) { return Dim::Polynomial::extremum(Dim::Kind::Max, a, b); }

bool operator==(const Dim& a, const Dim& b) { return std::is_eq(Dim::Polynomial::order(a, b)); }

bool known_at_least(const Dim& a, const Dim& b) {
  return !a.terms_ && !b.terms_ ? a.offset_ >= b.offset_ : Dim::Polynomial::is_never_negative(a - b);
}

Dim element_count(const Shape& shape) { return std::accumulate(shape.begin(), shape.end(), Dim(1), std::multiplies()); }

Dim substitute(const Dim& dim, std::span<const Dim> values) {
  const Dim::Form form = dim.form();
  if (form.kind == Dim::Kind::Constant) return dim;
  if (form.kind == Dim::Kind::Symbol) return values[static_cast<size_t>(form.value)];
  const Dim a = substitute(form.left, values);
  const Dim b = substitute(form.right, values);
  switch (form.kind) {
    case Dim::Kind::Add: return a + b;
    case Dim::Kind::Multiply: return a * b;
    case Dim::Kind::FloorDivide: return floor_div(a, b);
    case Dim::Kind::Min: return min(a, b);
    default: return max(a, b);
  }
}

std::vector<int64_t> evaluate(const Shape& shape, std::span<const int64_t> symbols) {
  std::vector<int64_t> extents;
  extents.reserve(shape.size());
  for (const Dim& dim : shape) extents.push_back(dim.evaluate(symbols));
  return extents;
}

std::optional<std::vector<int64_t>> constant_shape(const Shape& shape) {
  if (!std::ranges::all_of(shape, [](const Dim& dim) { return dim.constant().has_value(); })) return std::nullopt;
  return evaluate(shape, {});
}

std::string to_string(const Shape& shape, std::span<const std::string> symbol_names) {
  std::string text;
  for (const Dim& dim : shape) text += (text.empty() ? "" : ", ") + dim.to_string(symbol_names);
  return "[" + text + "]";
}

}  // namespace tensorpass
