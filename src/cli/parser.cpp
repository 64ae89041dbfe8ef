#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/command.h"
#include "report/common.h"
#include "support/platform/system.h"
#include "support/words.h"

namespace opfit::cli {
namespace {

constexpr const char* kSummary = "opfit makes a neural network run on a target, and shows that it is the same model.";
constexpr const char* kFooter =
    "Examples:\n"
    "  opfit convert model.onnx -o model.tflite --channels-last\n"
    "  opfit check model.tflite --target edgetpu\n"
    "  opfit compare model.onnx model.tflite\n\n"
    "`opfit COMMAND --help` shows a command's flags, with examples.\n"
    "Exit status: 0 fine; 1 the answer is no; 2 bad usage or unreadable input.";

[[noreturn]] void bad_usage(const std::string& message) { throw Error(Error::Cause::bad_input, message); }

void store(const Flag& flag, const std::vector<std::string>& words) {
  const std::string word = words.empty() ? "" : words.back();
  if (auto* const* list = std::get_if<std::vector<std::string>*>(&flag.target)) **list = words;
  if (auto* const* text = std::get_if<std::string*>(&flag.target)) **text = word;
  if (auto* const* integer = std::get_if<int*>(&flag.target)) {
    const std::optional<int64_t> value = parse_integer(word);
    if (!value || *value != static_cast<int>(*value)) {
      bad_usage(fmt::format("{} takes a whole number, not \"{}\"", flag.names, word));
    }
    **integer = static_cast<int>(*value);
  }
  if (auto* const* number = std::get_if<std::optional<double>*>(&flag.target)) {
    **number = parse_number(word);
    if (!**number) bad_usage(fmt::format("{} takes a number, not \"{}\"", flag.names, word));
  }
}

void add_flag(CLI::App& app, const Flag& flag, const std::string& title) {
  CLI::Option* option = nullptr;
  if (bool* const* target = std::get_if<bool*>(&flag.target)) {
    option = app.add_flag_callback(flag.names, [target] { **target = true; }, flag.help);
  } else {
    const CLI::callback_t callback = [&flag](const CLI::results_t& words) {
      store(flag, words);
      return true;
    };
    option = app.add_option(flag.names, callback, flag.help)->type_name(flag.value);
    if (std::holds_alternative<std::vector<std::string>*>(flag.target)) {
      option->take_all();
      if (option->get_positional()) option->expected(0, -1)->allow_extra_args();
    }
  }
  option->required(flag.required)->group(flag.help.empty() ? "" : title);
}

void expand_prefixes(const Command& command, std::vector<std::string>& arguments) {
  for (std::string& argument : arguments) {
    const std::string typed = argument.substr(0, argument.find('='));
    if (!typed.starts_with("--") || typed.size() == 2) continue;
    std::vector<std::string> matches;
    for (const FlagGroup& group : command.groups) {
      for (const Flag& flag : group.flags) {
        for (const std::string& name : split_list(flag.names)) {
          if (name.starts_with(typed)) matches.push_back(name);
        }
      }
    }
    if (matches.empty() || std::find(matches.begin(), matches.end(), typed) != matches.end()) continue;
    if (matches.size() > 1) bad_usage(fmt::format("{} could be any of {}", typed, join(matches, ", ")));
    argument.replace(0, typed.size(), matches[0]);
  }
}

void fill_in_optional_values(const Command& command, std::vector<std::string>& arguments) {
  for (const FlagGroup& group : command.groups) {
    for (const Flag& flag : group.flags) {
      const auto place = std::find(arguments.begin(), arguments.end(), flag.names);
      if (flag.choices.empty() || place == arguments.end()) continue;
      const std::vector<std::string> choices = split_list(flag.choices, '|');
      const std::string next = place + 1 == arguments.end() ? "" : lowercase(place[1]);
      if (std::find(choices.begin(), choices.end(), next) == choices.end()) *place += "=" + choices[0];
    }
  }
}

std::string overview(const std::vector<Command>& commands) {
  std::string text = fmt::format("{}\n\nUsage: opfit COMMAND [FLAGS]\n\n", kSummary);
  for (const Command& command : commands) text += fmt::format("  {:<15} {}\n", command.name, command.summary);
  return fmt::format("{}\n{}\n", text, kFooter);
}

int parse_and_run(const Command& command, std::vector<std::string> arguments, bool json) {
  CLI::App app(command.summary, "opfit " + command.name);
  app.get_formatter()->column_width(34);
  app.set_help_flag("-h,--help", "Show this help");
  app.add_flag_callback("--json", [] {}, "Print one JSON object on standard output");
  for (const FlagGroup& group : command.groups) {
    for (const Flag& flag : group.flags) add_flag(app, flag, group.title);
  }
  if (!command.examples.empty()) app.footer("Examples:\n" + command.examples);

  if (command.takes_prefixes) expand_prefixes(command, arguments);
  fill_in_optional_values(command, arguments);
  std::reverse(arguments.begin(), arguments.end());  // as CLI11 wants them
  try {
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    print(app.help());
    return 0;
  } catch (const CLI::ParseError& fault) {
    bad_usage(fmt::format("{}\n  `opfit {} --help` shows the flags.", fault.what(), command.name));
  }
  return command.run(json);
}

}  // namespace

void print(const std::string& text) { write_text(stdout, text); }

void print_error(const std::string& text) {
  std::fflush(stdout);
  write_text(stderr, text);
}

int dispatch(const std::vector<Command>& commands, std::vector<std::string> arguments) {
  const auto own_end = std::find(arguments.begin(), arguments.end(), "--");
  const bool json = std::find(arguments.begin(), own_end, "--json") != own_end;
  if (arguments.empty()) {
    print_error(overview(commands));
    return static_cast<int>(Error::Cause::bad_input);
  }
  if (arguments.size() > 1 && arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  const std::string name = arguments.front();
  if (name == "--help" || name == "-h" || name == "help" || name == "--version") {
    print(name == "--version" ? fmt::format("opfit {}\n", version()) : overview(commands));
    return 0;
  }
  try {
    std::vector<std::string> names;
    for (const Command& command : commands) {
      if (command.name == name && command.hand_over) command.hand_over(arguments);
      if (command.name == name) return parse_and_run(command, {arguments.begin() + 1, arguments.end()}, json);
      names.push_back(command.name);
    }
    bad_usage(fmt::format("\"{}\" is not a command; the commands are {}", name, join(names, ", ")));
  } catch (const Error& error) {
    if (json) print(to_json(error).dump());
    print_error(to_text(error));
    return static_cast<int>(error.cause);
  }
}

}  // namespace opfit::cli
