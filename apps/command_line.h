// How a command declares its options. The parser's own header takes long to compile, so only command_line.cpp has it.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace app {

// The exit statuses.
constexpr int kFailed = 1;
constexpr int kBadInput = 2;

// Ends a command with kFailed and no message, once its results have said why.
struct FaultFound : std::exception {};

// Refines an option or a positional argument that has been declared.
class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}

  Option& required();
  // What the help calls the value, such as "FILE".
  Option& value_name(const char* name);
  Option& range(double least, double most);
  // In any case; the value is given as spelled here.
  Option& one_of(const std::vector<std::string>& choices);
  // The value may have a unit, as in 500MB.
  Option& byte_count();
  // The value may be left out, and is then empty.
  Option& optional_value();
  // Of a list: "-i a b" means "-i a -i b".
  Option& several_values();

 private:
  CLI::Option* option_;
};

// `names` is "-o,--output" for an option, or "SCENE" for a positional argument. A value keeps its default unless given.
class Command {
 public:
  explicit Command(CLI::App* parser) : parser_(parser) {}

  // T is std::string, int, uint32_t, uint64_t, float, double, or std::vector<std::string> for what may be repeated.
  template <typename T>
  Option option(const char* names, T& value, const std::string& help);
  // `parse` is called with each value given, and throws kit::InputError to refuse it.
  Option parsed_option(const char* names, const std::function<void(const std::string&)>& parse,
                       const std::string& help);
  void flag(const char* names, bool& value, const std::string& help);

 private:
  CLI::App* parser_;
};

class CommandLine {
 public:
  template <typename Options>
  struct Added {
    Command command;
    Options& options;  // lives until the command has run
  };

  CommandLine(const char* name, const char* purpose, const std::string& version);
  ~CommandLine();

  // `run` prints its results on stdout, and throws if it fails.
  template <typename Options>
  Added<Options> add(const char* name, const char* purpose, void (*run)(const Options&)) {
    const auto options = std::make_shared<Options>();
    return {add_command(name, purpose, [options, run] { run(*options); }), *options};
  }

  // Runs the command that the arguments name, or reports bad usage. Returns the exit status.
  int execute(int argc, char** argv);

 private:
  Command add_command(const char* name, const char* purpose, std::function<void()> run);

  std::unique_ptr<CLI::App> parser_;
};

}  // namespace app
