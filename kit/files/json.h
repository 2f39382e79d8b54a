// JSON as people save it: with a byte-order mark, in UTF-16, with any line ends, and with backslashes in paths.
#pragma once

#include <initializer_list>

#include "kit/files/file.h"

namespace kit {

// A value of one of our own formats. Each accessor throws an InputError that names the file, the line and the key
// unless the value is of its kind. Keys and choices match in any letter case.
struct JsonValue {
  enum class Kind : uint8_t { Null, Flag, Number, Text, List, Object };
  using Names = std::initializer_list<std::string_view>;

  Kind kind = Kind::Null;
  std::string key;    // a list's items have the list's
  std::string place;  // "file:line"
  double number = 0;  // 0 or 1 for a Flag
  std::string text;
  std::vector<JsonValue> children;  // in the file's order

  bool as_flag() const;
  double as_number() const;  // within the range of a float
  int64_t as_integer(int64_t least, int64_t most) const;
  // A list of exactly `count` numbers.
  std::vector<double> as_numbers(size_t count) const;
  const std::string& as_text() const;
  // With slashes for separators. A relative path is taken from the folder of `beside`, which is the JSON file's path.
  std::string as_path(const std::string& beside) const;
  // The index of the text among the names.
  size_t as_choice(Names names) const;
  std::span<const JsonValue> as_list() const;

  // Refuses an unknown key, with a suggestion, and a key that is given twice.
  void allow_only(Names keys) const;
  // Null if the object has no such key, or has null there.
  const JsonValue* find(std::string_view name) const;
  const JsonValue& require(std::string_view name) const;

  [[noreturn]] void refuse(std::string_view message) const;
};

// `name` labels errors.
JsonValue parse_json(std::span<const std::byte> bytes, std::string_view name);
JsonValue read_json(const std::string& path);

// For others' formats, such as glTF: the same document in strict form, line for line, for a JSON library to parse.
// Refuses nesting past limits::kTextDepth; the caller adds the file's name.
std::string tidy_json(std::span<const std::byte> bytes);

// A parsed string as a path with slashes. In "maps\new.png" the \n is a separator and a letter, not a line end.
std::string path_from_json(std::string_view text);

}  // namespace kit
