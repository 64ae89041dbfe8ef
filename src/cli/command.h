#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

// Commands and flags as plain data. Only parser.cpp knows the library that parses them.
namespace opfit::cli {

struct Flag {
  // A list collects every use of the flag or, for a positional argument, the remaining words.
  using Target = std::variant<bool*, int*, std::optional<double>*, std::string*, std::vector<std::string>*>;

  std::string names;  // "-o,--output"; without a dash, a positional argument
  std::string value;  // what --help calls the value
  Target target;
  std::string help;  // none: hidden
  bool required = false;
  std::string choices;  // "a|b" makes the value optional: it is a, unless one of them follows
};

// Flags under one heading of --help.
struct FlagGroup {
  std::string title;
  std::vector<Flag> flags;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<FlagGroup> groups;  // every command also gets --json
  std::string examples;
  // Returns the exit status. It owns what the flags point at.
  std::function<int(bool json)> run;
  bool takes_prefixes = false;  // --input_m stands for --input_model, as in Python's argparse
  // In place of parsing and `run`. It gets all the words, from the command's name on.
  std::function<void(const std::vector<std::string>& words)> hand_over;
};

// Parses the arguments, runs the command that they name, and reports an Error that it throws.
int dispatch(const std::vector<Command>& commands, std::vector<std::string> arguments);

void print(const std::string& text);  // to standard output
void print_error(const std::string& text);

template <class Result>
void print_result(const Result& result, bool json) {
  print(json ? to_json(result).dump() : to_text(result));
}

}  // namespace opfit::cli
