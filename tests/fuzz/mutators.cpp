// Mutations that keep a format's outer structure, which a changed byte would mostly break.
#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

#include "base/error.h"
#include "model/onnx/import.h"
#include "model/onnx/wire.h"
#include "targets.h"

namespace fuzz {
namespace {

using tensorpass::onnx::encode_bytes;
using tensorpass::onnx::Field;
using Random = std::minstd_rand;

// Empty if these bytes are not a message.
std::vector<Field> fields_of(std::string_view message) {
  std::vector<Field> fields;
  try {
    tensorpass::onnx::WireReader reader(message);
    for (Field field; reader.next(field);) fields.push_back(field);
  } catch (const tensorpass::Error&) {
    fields.clear();
  }
  return fields;
}

int64_t awkward_integer(Random& random) {
  constexpr std::array<int64_t, 12> kEdges{255,       65536,         1 << 24,   INT32_MAX, INT32_MIN, 1LL << 32,
                                           1LL << 40, INT64_MAX / 2, INT64_MAX, INT64_MIN, 1000,      -1000};
  return random() % 3 == 0 ? kEdges.at(random() % kEdges.size()) : static_cast<int64_t>(random() % 16) - 4;
}

std::string mutate_leaf(std::string bytes, Random& random) {
  static const std::vector<std::string> kOperators = tensorpass::supported_operators();
  if (std::ranges::binary_search(kOperators, bytes)) return kOperators[random() % kOperators.size()];
  if (!bytes.empty() && bytes.size() % 8 == 0 && random() % 4 != 0) {
    const int64_t integer = awkward_integer(random);
    std::memcpy(&bytes[random() % (bytes.size() / 8) * 8], &integer, 8);
    return bytes;
  }
  const size_t size = bytes.size();
  bytes.resize(size + 16);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<unsigned char*>(bytes.data()), size, bytes.size()));
  return bytes;
}

std::string mutate(std::string_view message, Random& random, int depth);

std::string mutate_field(const Field& field, Random& random, int depth) {
  switch (field.kind) {
    case Field::Kind::Varint: return tensorpass::onnx::encode_integer(field.number, awkward_integer(random));
    case Field::Kind::Bytes: return encode_bytes(field.number, mutate(field.payload, random, depth + 1));
    default: break;
  }
  std::string encoded(field.encoded);
  encoded[encoded.size() - 1 - random() % 2] = static_cast<char>(random());  // a float's sign and exponent
  return encoded;
}

std::string mutate(std::string_view message, Random& random, int depth) {
  const std::vector<Field> fields = depth < 12 ? fields_of(message) : std::vector<Field>();
  if (fields.empty()) return mutate_leaf(std::string(message), random);
  const auto is_graph = [](const Field& field) { return field.number == 7; };
  const auto graph = depth == 0 && random() % 8 != 0 ? std::ranges::find_if(fields, is_graph) : fields.end();
  const Field& picked = graph != fields.end() ? *graph : fields[random() % fields.size()];
  const Field& other = fields[random() % fields.size()];

  std::string replacement;
  switch (graph != fields.end() ? -1 : static_cast<int>(random() % 16)) {
    case 0: break;
    case 1: replacement.append(picked.encoded).append(picked.encoded); break;
    case 2: replacement = encode_bytes(picked.number, other.payload); break;
    default: replacement = mutate_field(picked, random, depth);
  }
  return std::string(message).replace(picked.encoded.data() - message.data(), picked.encoded.size(), replacement);
}

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.' || letter == '-';
}

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (auto end = text.begin(); end != text.end();) {
    const auto start = std::find_if(end, text.end(), is_word_letter);
    end = std::find_if_not(start, text.end(), is_word_letter);
    if (start != end) words.emplace_back(start, end);
  }
  return words;
}

std::string awkward_number(Random& random) {
  constexpr std::array kReals{"0.0", "-0.0", "0.5", "1e-40", "1e30", "-3e38", "1e300", "nan", "inf"};
  return random() % 4 == 0 ? kReals.at(random() % kReals.size()) : std::to_string(awkward_integer(random));
}

}  // namespace

std::string mutate_text(std::string_view text, unsigned seed) {
  Random random(seed);
  const std::vector<std::string_view> words = words_of(text);
  std::string result(text);
  if (words.empty()) return result;
  const std::string_view word = words[random() % words.size()];
  const size_t at = word.data() - text.data();
  const size_t line_start = text.rfind('\n', at) + 1;
  const std::string_view line = text.substr(line_start, std::min(text.find('\n', at), text.size()) + 1 - line_start);
  switch (random() % 8) {
    case 0: return result.erase(line_start, line.size());
    case 1: return result.insert(text.rfind('\n', random() % text.size()) + 1, line);
    default: break;
  }
  const bool is_number = word.find_first_not_of("0123456789.-e") == std::string_view::npos;
  return result.replace(at, word.size(), is_number ? awkward_number(random) : words[random() % words.size()]);
}

std::string mutate_message(std::string_view message, unsigned seed) {
  Random random(seed);
  return mutate(message, random, 0);
}

}  // namespace fuzz
