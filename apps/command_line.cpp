// Declares and parses options with CLI11.
#include "apps/command_line.h"

#include <fmt/format.h>
#include <CLI/CLI.hpp>

namespace app {
namespace {

// A positional argument's name says what it is, and an option takes one value each time that it is given.
Option with_defaults(CLI::Option* option) {
  return Option(option->get_positional() ? option->type_name("") : option->allow_extra_args(false));
}

int report_usage(const CLI::App& program, const CLI::ParseError& error) {
  const std::vector<CLI::App*> chosen = program.get_subcommands();
  if (chosen.empty() && !program.remaining().empty()) {
    fmt::print(stderr, "error: '{}' is not a command\n  see tensorpass --help\n", program.remaining().front());
  } else if (chosen.empty()) {
    fmt::print(stderr, "{}", program.help());
  } else {
    fmt::print(stderr, "error: {}\n  see tensorpass {} --help\n", error.what(), chosen.front()->get_name());
  }
  return kBadInput;
}

}  // namespace

Option& Option::required() {
  option_->required();
  return *this;
}

Option& Option::value_name(const char* name) {
  option_->type_name(name);
  return *this;
}

Option& Option::range(double least, double most) {
  option_->check([least, most](const std::string& text) {
    double value = 0;
    const bool within = CLI::detail::lexical_cast(text, value) && value >= least && value <= most;
    return within ? std::string() : fmt::format("'{}' is not a number from {} to {}", text, least, most);
  });
  return *this;
}

Option& Option::one_of(const std::vector<std::string>& choices) {
  option_->transform(CLI::IsMember(choices, CLI::ignore_case));
  return *this;
}

Option& Option::byte_count() {
  option_->transform(CLI::AsSizeValue(true).description(""))->type_name("BYTES");
  return *this;
}

Option& Option::optional_value() {
  option_->expected(0, 1);
  return *this;
}

Option& Option::several_values() {
  option_->allow_extra_args();
  return *this;
}

template <typename T>
Option Command::option(const char* names, T& value, const std::string& help) {
  return with_defaults(parser_->add_option(names, value, help));
}

template Option Command::option(const char*, std::string&, const std::string&);
template Option Command::option(const char*, std::vector<std::string>&, const std::string&);
template Option Command::option(const char*, int&, const std::string&);
template Option Command::option(const char*, uint32_t&, const std::string&);
template Option Command::option(const char*, uint64_t&, const std::string&);
template Option Command::option(const char*, float&, const std::string&);
template Option Command::option(const char*, double&, const std::string&);

Option Command::parsed_option(const char* names, const std::function<void(const std::string&)>& parse,
                              const std::string& help) {
  return with_defaults(parser_->add_option_function<std::string>(names, parse, help)->trigger_on_parse());
}

void Command::flag(const char* names, bool& value, const std::string& help) {
  // A name after '!' clears the value. The parser's own form of that would show in the help as --name{false}.
  const bool clears = names[0] == '!';
  parser_->add_flag_callback(clears ? names + 1 : names, [&value, clears] { value = !clears; }, help);
}

CommandLine::CommandLine(const char* name, const char* purpose, const std::string& version)
    : parser_(std::make_unique<CLI::App>(purpose, name)) {
  parser_->require_subcommand(1);
  parser_->set_version_flag("--version", fmt::format("{} {}", name, version));
  parser_->footer("Exit status: 0 done, 1 failed, 2 bad usage or input.");
  parser_->get_formatter()->column_width(34);
}

CommandLine::~CommandLine() = default;

Command CommandLine::add_command(const char* name, const char* purpose, std::function<void()> run) {
  return Command(parser_->add_subcommand(name, purpose)->callback(std::move(run)));
}

int CommandLine::execute(int argc, char** argv) {
  try {
    parser_->parse(argc, parser_->ensure_utf8(argv));
  } catch (const CLI::Success& request) {
    return parser_->exit(request);
  } catch (const CLI::ParseError& error) {
    return report_usage(*parser_, error);
  }
  return 0;
}

}  // namespace app
