// JSON as people save it, and the errors in it.
#include "kit/files/json.h"

#include "scratch.h"

namespace {

using kit::JsonValue;

JsonValue parse(std::string_view text) { return kit::parse_json(std::as_bytes(std::span(text)), "a.json"); }

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::string as_utf16(std::string_view ascii, bool big_endian) {
  std::string text = big_endian ? "\xfe\xff" : "\xff\xfe";
  for (const char letter : ascii) text += big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
  return text;
}

const std::string kClean = R"({
  "curve": "smooth",
  "map": "users/new/sky.hdr",
  "count": 3
  , "at": [1, 2.5, -3]
})";

TEST(Json, ReadsTheSameHoweverItWasSaved) {
  for (const std::string& text :
       {kClean, "\xef\xbb\xbf" + kClean, replaced(kClean, "\n", "\r\n"), replaced(kClean, "\n", "\r"),
        replaced(kClean, "/", "\\"), replaced(kClean, "/", "\\\\"), replaced(kClean, "smooth", "SMOOTH"),
        replaced(kClean, "curve", "Curve"), as_utf16(kClean, false), as_utf16(kClean, true)}) {
    const JsonValue root = parse(text);
    root.allow_only({"curve", "map", "count", "at", "unused"});
    EXPECT_EQ(root.require("curve").as_choice({"linear", "smooth"}), 1);
    EXPECT_EQ(root.require("map").as_path("lights/a.json"), "lights/users/new/sky.hdr");
    EXPECT_EQ(root.require("count").as_integer(0, 9), 3);
    EXPECT_EQ(root.require("count").place, "a.json:4");
    EXPECT_EQ(root.require("at").as_numbers(3), (std::vector{1.0, 2.5, -3.0}));
    EXPECT_EQ(root.find("unused"), nullptr);
  }
}

TEST(Json, KeepsEscapesInText) { EXPECT_EQ(parse(R"(["a\n\"\u00e9\" [{"])").as_list()[0].as_text(), "a\n\"é\" [{"); }

TEST(Json, ErrorsGiveTheLineAndASuggestion) {
  const JsonValue root = parse(kClean);
  EXPECT_TRUE(
      refuses([&] { root.allow_only({"curve", "maps"}); }, "a.json:3: unknown key 'map'\n  did you mean \"maps\""));
  EXPECT_TRUE(
      refuses([&] { root.require("curve").as_choice({"step"}); }, ":2: 'curve' cannot be \"smooth\"\n  the choi"));
  EXPECT_TRUE(refuses([&] { root.require("at").as_numbers(4); }, "a.json:5: 'at' must be a list of 4 numbers"));
  EXPECT_TRUE(refuses([&] { root.require("size"); }, "a.json:1: 'size' is missing"));
  EXPECT_TRUE(refuses([] { parse("{\"a\": 1,\n\"A\": 2}").allow_only({"a"}); }, "a.json:2: 'A' is given twice"));
  EXPECT_TRUE(refuses([] { parse("[1,\n2\n3]"); }, "a.json:3: this is not JSON: unexpected number"));
  EXPECT_TRUE(refuses([] { parse(""); }, "a.json:1: this is not JSON"));
  EXPECT_TRUE(refuses([] { parse(std::string(100'000, '[')); }, "a.json: its lists and objects nest past the limit"));
}

}  // namespace
