// Lowers arithmetic, comparisons, activations, casts and quantisation.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "model/onnx/call.h"

namespace tensorpass::onnx {
namespace {

using enum ScalarOp;

struct IntegerRange {
  double low = 0, high = 0;
};

IntegerRange range_of(ElementType type) {
  const double count = std::ldexp(1.0, bit_width(type));
  return is_signed(type) ? IntegerRange{-count / 2, count / 2 - 1} : IntegerRange{0, count - 1};
}

// Types narrower than the IR's Int overflow sooner.
Value wrapped(Value x, ElementType type) {
  if (ir_type(type) != Type::Int || bit_width(type) >= 32) return x;
  const IntegerRange range = range_of(type);
  const double count = range.high - range.low + 1;
  return x - elementwise(FloorDivide, {x - range.low, count}) * count;
}

template <ScalarOp kOp>
void lower_unary(Call& call) {
  call.give(unary(kOp, call.input()));
}

template <ScalarOp kOp>
void lower_arithmetic(Call& call) {
  call.give(wrapped(elementwise(kOp, {call.input(0), call.input(1)}), call.input_type()));
}

template <ScalarOp kOp>
void lower_reversed(Call& call) {
  call.give(elementwise(kOp, {call.input(1), call.input(0)}));
}

Value fold_inputs(const Call& call, ScalarOp op) {
  Value total = call.input(0);
  for (size_t i = 1; i < call.input_count(); ++i) total = elementwise(op, {total, call.input(i)});
  return total;
}

template <ScalarOp kOp>
void lower_variadic(Call& call) {
  call.give(fold_inputs(call, kOp));
}

template <Value (*kFunction)(Value)>
void lower_function(Call& call) {
  call.give(kFunction(call.input()));
}

Value ceiling(Value x) { return -unary(Floor, -x); }
Value relu(Value x) { return maximum(x, 0); }
Value reciprocal(Value x) { return 1 / x; }
Value sign(Value x) { return convert(less(0, x), x.type()) - convert(less(x, 0), x.type()); }
Value with_sign_of(Value x, Value magnitude) { return select(less(x, 0), -magnitude, magnitude); }
Value tangent(Value x) { return unary(Sin, x) / unary(Cos, x); }
Value arcsine(Value x) { return unary(Atan, x / (1 + unary(Sqrt, (1 - x) * (1 + x)))) * 2; }
Value arccosine(Value x) { return std::numbers::pi / 2 - arcsine(x); }
Value hyperbolic_cosine(Value x) { return (unary(Exp, x) + unary(Exp, -x)) * 0.5; }
Value hyperbolic_sine(Value x) { return unary(Tanh, x) * hyperbolic_cosine(x); }
Value area_sine(Value x) { return with_sign_of(x, unary(Log, unary(Abs, x) + unary(Sqrt, x * x + 1))); }
Value area_cosine(Value x) { return unary(Log, x + unary(Sqrt, (x - 1) * (x + 1))); }
Value area_tangent(Value x) { return unary(Log, (1 + x) / (1 - x)) * 0.5; }
Value softplus(Value x) { return relu(x) + unary(Log, 1 + unary(Exp, -unary(Abs, x))); }
Value softsign(Value x) { return x / (1 + unary(Abs, x)); }
Value mish(Value x) { return x * unary(Tanh, softplus(x)); }
Value hard_swish(Value x) { return x * clamp(x * (1.0 / 6) + 0.5, 0, 1); }
Value leaky(Value x, const Operand& slope) { return select(less(x, 0), x * slope, x); }
Value elu(Value x, double alpha) { return select(less(x, 0), (unary(Exp, x) - 1) * alpha, x); }

void lower_gelu(Call& call) {
  const Value x = call.input();
  const bool by_tanh = call.choice("approximate", {"none", "tanh"}) == 1;
  const Value step = by_tanh ? unary(Tanh, (x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi))
                             : unary(Erf, x * (1 / std::numbers::sqrt2));
  call.give(x * 0.5 * (step + 1));
}

void lower_celu(Call& call) {
  const float alpha = call.real("alpha", 1);
  call.give(relu(call.input()) + minimum((unary(Exp, call.input() / alpha) - 1) * alpha, 0));
}

void lower_selu(Call& call) {
  call.give(elu(call.input(), call.real("alpha", 1.67326319F)) * call.real("gamma", 1.05070102F));
}

void lower_hard_sigmoid(Call& call) {
  call.give(clamp(call.input() * call.real("alpha", 0.2F) + call.real("beta", 0.5F), 0, 1));
}

void lower_shrink(Call& call) {
  const Value x = convert(call.input(), Type::Float);
  const Value kept = less(call.real("lambd", 0.5F), unary(Abs, x));
  call.give(convert(select(kept, x - sign(x) * call.real("bias", 0), 0), call.input().type()));
}

void lower_clip(Call& call) {
  Value x = call.input();
  if (call.attribute("min") != nullptr) x = maximum(x, call.real("min", 0));
  if (call.has_input(1)) x = maximum(x, call.input(1));
  if (call.attribute("max") != nullptr) x = minimum(x, call.real("max", 0));
  if (call.has_input(2)) x = minimum(x, call.input(2));
  call.give(x);
}

void lower_power(Call& call) {
  const Value result = power(convert(call.input(0), Type::Float), convert(call.input(1), Type::Float));
  if (call.input().type() == Type::Float) return call.give(result);
  // A GPU's power may fall just short of a whole number.
  call.give(convert(call.input(1).type() == Type::Int ? unary(Round, result) : result * (1 + 0x1p-20), Type::Int));
}

void lower_modulo(Call& call) {
  const Value a = call.input(0);
  const Value b = call.input(1);
  if (a.type() == Type::Int) return call.give(a - elementwise(call.flag("fmod") ? Divide : FloorDivide, {a, b}) * b);
  const Value ratio = a / b;
  call.give(a - (call.flag("fmod") ? with_sign_of(ratio, unary(Floor, unary(Abs, ratio))) : unary(Floor, ratio)) * b);
}

void lower_is_infinite(Call& call) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  Value found = broadcast(call.builder().scalar(0, Type::Bool), call.input().shape());
  if (call.flag("detect_positive", true)) found = elementwise(Or, {found, less(kLargest, call.input())});
  if (call.flag("detect_negative", true)) found = elementwise(Or, {found, less(call.input(), -kLargest)});
  call.give(found);
}

void lower_dropout(Call& call) {
  const bool training = call.has_input(2) && call.extents(2) != std::vector<Dim>{0};
  if (training) fail(ErrorCode::Unsupported, "it is in training mode\n  export the network in evaluation mode");
  call.give(call.input());
  call.set_output(1, broadcast(call.builder().scalar(1, Type::Bool), call.input().shape()));
}

ElementType type_attribute(const Call& call, std::string_view name, ElementType otherwise) {
  const int64_t number = call.integer(name, 0);
  return number == 0 ? otherwise : static_cast<ElementType>(std::clamp<int64_t>(number, 0, UINT8_MAX));
}

// Every floating type is computed as Float, so a cast between two of them does not round.
void cast(Call& call, ElementType type) {
  const auto held_as = ir_type(type);
  if (!held_as || type == ElementType::Bfloat16) fail(ErrorCode::Unsupported, "it casts to {}", to_string(type));
  Value x = call.input();
  if (x.type() == Type::Float && bit_width(type) == 4) x = unary(Round, x);
  call.give(type == call.input_type() ? x : wrapped(convert(x, *held_as), type), type);
}

// A scale or a zero point, as Floats that broadcast against the first input.
Value quantization_parameter(const Call& call, size_t index) {
  if (!call.has_input(index)) return call.builder().scalar(0);
  const Value x = call.input();
  const Value given = convert(call.input(index), Type::Float);
  if (element_count(given.shape()) == 1) return reshape(given, {});
  const int axis = call.axis(1);
  const int block = small_integer(call.integer("block_size", 0), 0, "block size");
  if (block == 0) return along_axis(given, axis, x.rank());
  return gather_axis(given, axis, call.builder().iota(x.dim(axis), axis, x.rank()) / block);
}

void lower_quantize(Call& call) {
  const ElementType type =
      call.has_input(2) ? call.input_type(2) : type_attribute(call, "output_dtype", ElementType::Uint8);
  if (ir_type(type) != Type::Int || bit_width(type) > 16)
    fail(ErrorCode::Unsupported, "it quantises to {}", to_string(type));
  const Value steps = unary(Round, convert(call.input(), Type::Float) / quantization_parameter(call, 1));
  const IntegerRange range = range_of(type);
  call.give(convert(clamp(steps + quantization_parameter(call, 2), range.low, range.high), Type::Int), type);
}

void lower_dequantize(Call& call) {
  const Value steps = convert(call.input(), Type::Float) - quantization_parameter(call, 2);
  call.give(steps * quantization_parameter(call, 1), type_attribute(call, "output_dtype", call.input_type(1)));
}

constexpr auto kElementwiseOperators = std::to_array<Operator>({
    {"Abs", "", lower_unary<Abs>},
    {"Acos", "", lower_function<arccosine>},
    {"Acosh", "", lower_function<area_cosine>},
    {"Add", "", lower_arithmetic<Add>},
    {"And", "", lower_arithmetic<And>},
    {"Asin", "", lower_function<arcsine>},
    {"Asinh", "", lower_function<area_sine>},
    {"Atan", "", lower_unary<Atan>},
    {"Atanh", "", lower_function<area_tangent>},
    {"Cast", "to saturate round_mode",
     [](Call& call) { cast(call, type_attribute(call, "to", ElementType::Undefined)); }},
    {"CastLike", "saturate round_mode", [](Call& call) { cast(call, call.input_type(1)); }},
    {"Ceil", "", lower_function<ceiling>},
    {"Celu", "alpha", lower_celu},
    {"Clip", "min max", lower_clip},
    {"Cos", "", lower_unary<Cos>},
    {"Cosh", "", lower_function<hyperbolic_cosine>},
    {"DequantizeLinear", "axis block_size output_dtype", lower_dequantize},
    {"Div", "", lower_arithmetic<Divide>},
    {"Dropout", "ratio seed", lower_dropout},
    {"Elu", "alpha", [](Call& call) { call.give(elu(call.input(), call.real("alpha", 1))); }},
    {"Equal", "", lower_reversed<Equal>},
    {"Erf", "", lower_unary<Erf>},
    {"Exp", "", lower_unary<Exp>},
    {"Floor", "", lower_unary<Floor>},
    {"Gelu", "approximate", lower_gelu},
    {"Greater", "", lower_reversed<Less>},
    {"GreaterOrEqual", "", lower_reversed<LessOrEqual>},
    {"HardSigmoid", "alpha beta", lower_hard_sigmoid},
    {"HardSwish", "", lower_function<hard_swish>},
    {"Identity", "", [](Call& call) { call.give(call.input()); }},
    {"IsInf", "detect_negative detect_positive", lower_is_infinite},
    {"IsNaN", "", lower_unary<IsNan>},
    {"LeakyRelu", "alpha", [](Call& call) { call.give(leaky(call.input(), call.real("alpha", 0.01F))); }},
    {"Less", "", [](Call& call) { call.give(less(call.input(0), call.input(1))); }},
    {"LessOrEqual", "", [](Call& call) { call.give(less_or_equal(call.input(0), call.input(1))); }},
    {"Log", "", lower_unary<Log>},
    {"Max", "", lower_variadic<Max>},
    {"Mean", "", [](Call& call) { call.give(fold_inputs(call, Add) / static_cast<double>(call.input_count())); }},
    {"Min", "", lower_variadic<Min>},
    {"Mish", "", lower_function<mish>},
    {"Mod", "fmod", lower_modulo},
    {"Mul", "", lower_arithmetic<Multiply>},
    {"Neg", "", lower_unary<Negate>},
    {"Not", "", lower_unary<Not>},
    {"Or", "", lower_arithmetic<Or>},
    {"PRelu", "", [](Call& call) { call.give(leaky(call.input(0), call.input(1))); }},
    {"Pow", "", lower_power},
    {"QuantizeLinear", "axis block_size output_dtype precision saturate", lower_quantize},
    {"Reciprocal", "", lower_function<reciprocal>},
    {"Relu", "", lower_function<relu>},
    {"Round", "", lower_unary<Round>},
    {"Selu", "alpha gamma", lower_selu},
    {"Shrink", "bias lambd", lower_shrink},
    {"Sigmoid", "", lower_unary<Sigmoid>},
    {"Sign", "", lower_function<sign>},
    {"Sin", "", lower_unary<Sin>},
    {"Sinh", "", lower_function<hyperbolic_sine>},
    {"Softplus", "", lower_function<softplus>},
    {"Softsign", "", lower_function<softsign>},
    {"Sqrt", "", lower_unary<Sqrt>},
    {"Sub", "", lower_arithmetic<Subtract>},
    {"Sum", "", lower_variadic<Add>},
    {"Swish", "alpha",
     [](Call& call) { call.give(call.input() * unary(Sigmoid, call.input() * call.real("alpha", 1))); }},
    {"Tan", "", lower_function<tangent>},
    {"Tanh", "", lower_unary<Tanh>},
    {"ThresholdedRelu", "alpha",
     [](Call& call) { call.give(select(less(call.real("alpha", 1), call.input()), call.input(), 0)); }},
    {"Where", "",
     [](Call& call) { call.give(select(call.input(0), call.input(1), call.input(2)), call.input_type(1)); }},
    {"Xor", "", [](Call& call) { call.give(unary(Not, equal(call.input(0), call.input(1)))); }},
});

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseOperators; }

}  // namespace tensorpass::onnx
