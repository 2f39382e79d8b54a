// Reads versions 1 to 3 of NumPy's .npy format, and writes version 1.
#include "kit/files/npy.h"

#include <Imath/half.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

namespace kit {
namespace {

constexpr std::string_view kSignature = "\x93NUMPY";
constexpr char kHostOrder = std::endian::native == std::endian::little ? '<' : '>';
constexpr size_t kMaxRank = 64;  // NumPy's own

template <typename Element>
std::vector<float> elements_to_floats(const Bytes& data) {
  const auto* elements = reinterpret_cast<const Element*>(data.data());
  std::vector<float> values(data.size() / sizeof(Element));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(elements[i]);
  return values;
}

struct ElementInfo {
  std::string_view code;  // a kind, then the size in bytes
  std::vector<float> (*to_floats)(const Bytes&);
};

// In the order of ElementType.
constexpr std::array<ElementInfo, 12> kElementTable{{
    {"b1", elements_to_floats<uint8_t>},
    {"i1", elements_to_floats<int8_t>},
    {"u1", elements_to_floats<uint8_t>},
    {"i2", elements_to_floats<int16_t>},
    {"u2", elements_to_floats<uint16_t>},
    {"i4", elements_to_floats<int32_t>},
    {"u4", elements_to_floats<uint32_t>},
    {"i8", elements_to_floats<int64_t>},
    {"u8", elements_to_floats<uint64_t>},
    {"f2", elements_to_floats<Imath::half>},
    {"f4", elements_to_floats<float>},
    {"f8", elements_to_floats<double>},
}};

const ElementInfo& element_info(ElementType type) { return kElementTable.at(static_cast<size_t>(type)); }

std::string_view skip_any(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

// The header is a Python dictionary. This gives the text from `key`'s value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) refuse("the .npy header has no '{}'", key);
  return skip_any(header.substr(colon + 1), " ");
}

// The type's code with its byte order, such as "<f4".
std::string_view parse_description(std::string_view text) {
  if (!text.starts_with('\'') && !text.starts_with('"')) refuse("structured arrays are not supported");
  return text.substr(1, text.find(text.front(), 1) - 1);
}

ElementType parse_type(std::string_view description) {
  const auto found = std::ranges::find(kElementTable, skip_any(description, "<>|="), &ElementInfo::code);
  if (found == kElementTable.end()) {
    refuse("the element type '{}' is not supported\n  save booleans, integers, float16, float32 or float64",
           description);
  }
  return static_cast<ElementType>(found - kElementTable.begin());
}

std::vector<int64_t> parse_shape(std::string_view text) {
  if (!text.starts_with('(')) refuse("the .npy header's shape is malformed");
  std::vector<int64_t> shape;
  for (text = skip_any(text.substr(1), " "); !text.starts_with(')'); text = skip_any(text, "L, ")) {
    int64_t extent = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), extent);
    if (error != std::errc() || extent < 0 || shape.size() == kMaxRank) refuse("the .npy header's shape is malformed");
    shape.push_back(extent);
    text.remove_prefix(end - text.data());
  }
  return shape;
}

// Saturates, so that a shape that overflows is longer than any file.
size_t data_bytes(const Array& array) {
  size_t bytes = byte_size(array.type);
  for (const int64_t extent : array.shape) {
    bytes = extent != 0 && bytes > SIZE_MAX / extent ? SIZE_MAX : bytes * extent;
  }
  return bytes;
}

void swap_byte_order(Array& array) {
  const auto size = static_cast<ptrdiff_t>(byte_size(array.type));
  for (auto element = array.data.begin(); element != array.data.end(); element += size) {
    std::reverse(element, element + size);
  }
}

Bytes fortran_to_c_order(const Array& array) {
  const size_t size = byte_size(array.type);
  Bytes data(array.data.size());
  for (size_t target = 0; target < data.size() / size; ++target) {
    size_t source = 0;
    size_t rest = target;
    for (auto extent = array.shape.rbegin(); extent != array.shape.rend(); rest /= *extent++) {
      source = source * *extent + rest % *extent;
    }
    std::memcpy(&data[target * size], &array.data[source * size], size);
  }
  return data;
}

// Removes `count` bytes from the front of `rest`.
std::span<const std::byte> take(std::span<const std::byte>& rest, size_t count) {
  if (count > rest.size()) refuse("the .npy file is truncated: it needs {} more bytes", count - rest.size());
  const std::span<const std::byte> taken = rest.first(count);
  rest = rest.subspan(count);
  return taken;
}

std::string_view take_header(std::span<const std::byte>& rest) {
  if (!as_text(rest).starts_with(kSignature)) refuse("not a .npy file\n  write one with numpy.save");
  const int version = std::to_integer<int>(take(rest, kSignature.size() + 2)[kSignature.size()]);
  if (version < 1 || version > 3) refuse("version {} of the .npy format is not supported", version);
  const std::span<const std::byte> digits = take(rest, version == 1 ? 2 : 4);
  size_t length = 0;
  for (size_t i = 0; i < digits.size(); ++i) length |= std::to_integer<size_t>(digits[i]) << (8 * i);
  return as_text(take(rest, length));
}

Array parse_npy(std::span<const std::byte> rest) {
  const std::string_view header = take_header(rest);
  const std::string_view description = parse_description(value_of(header, "descr"));
  Array array{parse_type(description), parse_shape(value_of(header, "shape")), {}};
  const std::span<const std::byte> data = take(rest, data_bytes(array));
  array.data.assign(data.begin(), data.end());
  if (description.starts_with(kHostOrder == '<' ? '>' : '<')) swap_byte_order(array);
  if (value_of(header, "fortran_order").starts_with("True")) array.data = fortran_to_c_order(array);
  return array;
}

}  // namespace

size_t byte_size(ElementType type) { return element_info(type).code[1] - '0'; }

std::vector<float> to_floats(const Array& array) { return element_info(array.type).to_floats(array.data); }

bool is_npy_file(const std::string& path) {
  try {
    return as_text(read_file_start(path, kSignature.size())) == kSignature;
  } catch (const InputError&) {
    return false;
  }
}

Array decode_npy(std::span<const std::byte> bytes, std::string_view name) {
  try {
    return parse_npy(bytes);
  } catch (const InputError& error) {
    refuse("{}: {}", name, error.what());
  }
}

Array read_npy(const std::string& path) { return decode_npy(read_file(path), path); }

Bytes encode_npy(const Array& array) {
  if (array.shape.size() > kMaxRank || array.data.size() != data_bytes(array)) {
    throw std::invalid_argument("an array's data does not match its shape");
  }
  std::string shape;
  for (const int64_t extent : array.shape) shape += fmt::format("{}, ", extent);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                   byte_size(array.type) == 1 ? '|' : kHostOrder, element_info(array.type).code, shape);
  constexpr size_t kAlignment = 64;
  constexpr size_t kPrefixBytes = kSignature.size() + 4;
  header.append(kAlignment - 1 - (kPrefixBytes + header.size()) % kAlignment, ' ');
  header += '\n';
  const std::string front = std::string(kSignature) + '\1' + '\0' + static_cast<char>(header.size() & 0xff) +
                            static_cast<char>(header.size() >> 8) + header;

  Bytes bytes(front.size() + array.data.size());
  std::ranges::copy(array.data, std::ranges::copy(std::as_bytes(std::span(front)), bytes.begin()).out);
  return bytes;
}

void write_npy(const std::string& path, const Array& array) { write_file(path, encode_npy(array)); }

}  // namespace kit
