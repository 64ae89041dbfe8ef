#include "target/limit.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "target/aspect.h"

namespace opfit {
namespace {

std::string listed(const Data& data, std::string_view separator) {
  constexpr size_t kShown = 12;
  Strings parts;
  for (size_t i = 0; i < std::min(data.size(), kShown); ++i) parts.push_back(to_string(data[i]));
  if (data.size() > kShown) parts.emplace_back("...");
  return join(parts, separator);
}

std::string allowed_by(const Bound& bound) {
  const Data& operands = bound.operands;
  switch (bound.test) {
    case Test::min:
      return "at least " + listed(operands, "");
    case Test::max:
      return "at most " + listed(operands, "");
    case Test::one_of:
      return "only " + listed(operands, " or ");
    case Test::none_of:
      return "anything but " + listed(operands, " or ");
    case Test::multiple_of:
      return "only a multiple of " + listed(operands, "");
    case Test::same_as:
      return "only the same as " + listed(operands, " ");
    default:
      return {};
  }
}

std::string allowed_by(const std::vector<Bound>& bounds) {
  if (bounds.size() == 2 && bounds[0].test == Test::min && bounds[1].test == Test::max) {
    return fmt::format("{} to {}", bounds[0].operands[0], bounds[1].operands[0]);
  }
  Strings parts;
  for (const Bound& bound : bounds) parts.push_back(allowed_by(bound));
  return join(parts, ", and ");
}

bool passes(const Bound& bound, const Datum& value) {
  const Data& operands = bound.operands;
  const bool is_listed = std::find(operands.begin(), operands.end(), value) != operands.end();
  if (bound.test == Test::min) return value.number >= operands[0].number;
  if (bound.test == Test::max) return value.number <= operands[0].number;
  if (bound.test == Test::multiple_of) return std::fmod(value.number, operands[0].number) == 0;
  return is_listed == (bound.test == Test::one_of);
}

bool passes(const Bound& bound, const Aspect& aspect, const Data& values) {
  if (bound.test != Test::same_as) {
    return std::all_of(values.begin(), values.end(), [&](const Datum& value) { return passes(bound, value); });
  }
  std::vector<Aspect> other{{.node = aspect.node, .naming = aspect.naming}};
  for (const Datum& key : bound.operands) {
    if (!other.empty()) other = select(other[0], to_string(key));
  }
  return other.empty() || other[0].values() == values;
}

Breach breach_of(const Limit& limit, const Aspect& aspect, const Data& values) {
  if (aspect.is_flag) {
    const size_t space = aspect.label.rfind(' ');
    std::string property = aspect.label.substr(space + 1);
    std::replace(property.begin(), property.end(), '_', ' ');
    const bool is_so = values[0].number != 0;
    const std::string owner = space == std::string::npos ? "it" : aspect.label.substr(0, space);
    return {fmt::format("{} is {}{}", owner, is_so ? "" : "not ", property), "", &limit.evidence};
  }
  const bool is_list = aspect.is_list || (aspect.level == Level::tensor && aspect.tensor.rank() > 0);
  const std::string shown = is_list ? "[" + listed(values, ",") + "]" : listed(values, ",");
  return {fmt::format("{} {} {}", aspect.label, is_list && aspect.label.ends_with('s') ? "are" : "is", shown),
          allowed_by(limit.bounds), &limit.evidence};
}

// If a layer lacks what a key names, a limit on it holds, but a condition (`when`, `unless`) does not.
class Checker {
 public:
  explicit Checker(bool is_condition) : is_condition_(is_condition) {}

  void check(const Limit& limit, const Aspect& parent) {
    const std::vector<Aspect> aspects = limit.key.empty() ? std::vector{parent} : select(parent, limit.key);
    if (aspects.empty()) lacks(limit);
    for (const Aspect& aspect : aspects) {
      if (!hold(limit.when, aspect) || (!limit.unless.empty() && hold(limit.unless, aspect))) continue;
      check_bounds(limit, aspect);
      for (const Limit& part : limit.all) check(part, aspect);
      check_alternatives(limit, aspect);
    }
  }

  std::vector<Breach> found;

 private:
  static bool hold(const std::vector<Limit>& conditions, const Aspect& aspect) {
    Checker checker(true);
    for (const Limit& condition : conditions) checker.check(condition, aspect);
    return checker.found.empty();
  }

  void lacks(const Limit& limit) {
    if (is_condition_) found.push_back({"", "", &limit.evidence});
  }

  void check_bounds(const Limit& limit, const Aspect& aspect) {
    if (limit.bounds.empty()) return;
    if (limit.bounds[0].test == Test::never) {
      found.push_back({limit.evidence.note.empty() ? "this form is not supported" : "", "", &limit.evidence});
      return;
    }
    const Data values = aspect.values();
    if (values.empty()) return lacks(limit);
    const auto holds = [&](const Bound& bound) { return passes(bound, aspect, values); };
    if (!std::all_of(limit.bounds.begin(), limit.bounds.end(), holds))
      found.push_back(breach_of(limit, aspect, values));
  }

  void check_alternatives(const Limit& limit, const Aspect& aspect) {
    std::vector<Breach> nearest;
    for (const Limit& alternative : limit.any) {
      Checker checker(is_condition_);
      checker.check(alternative, aspect);
      if (checker.found.empty()) return;
      if (nearest.empty() || checker.found.size() < nearest.size()) nearest = checker.found;
    }
    found.insert(found.end(), nearest.begin(), nearest.end());
  }

  bool is_condition_;
};

std::string summary(const std::vector<Limit>& limits, std::string_view separator) {
  Strings parts;
  for (const Limit& limit : limits) {
    Strings lines;
    for (const LimitLine& line : describe(limit)) lines.push_back(line.text);
    parts.push_back(join(lines, ", "));
  }
  return join(parts, separator);
}

}  // namespace

std::string to_string(Grade grade) {
  return std::array{"documented", "observed", "reported", "unverified"}[static_cast<size_t>(grade)];
}

std::string to_string(Effect effect) {
  return std::array{"avoided", "refused", "fails", "wrong"}[static_cast<size_t>(effect)];
}

std::vector<Breach> breaches(const Limit& limit, const Node& node) {
  Checker checker(false);
  checker.check(limit, {.node = &node, .naming = limit.naming});
  return checker.found;
}

std::vector<LimitLine> describe(const Limit& limit) {
  std::vector<LimitLine> lines;
  if (!limit.bounds.empty()) {
    lines.push_back({limit.bounds[0].test == Test::never ? "never" : allowed_by(limit.bounds), &limit.evidence});
  }
  for (const Limit& part : limit.all) {
    for (LimitLine& line : describe(part)) lines.push_back(std::move(line));
  }
  if (!limit.any.empty()) lines.push_back({"either " + summary(limit.any, "; or "), &limit.evidence});
  for (LimitLine& line : lines) {
    if (!limit.key.empty() && limit.key != "each") line.text = limit.key + " " + line.text;
    if (!limit.when.empty()) line.text += ", when " + summary(limit.when, ", ");
    if (!limit.unless.empty()) line.text += ", unless " + summary(limit.unless, ", ");
  }
  return lines;
}

}  // namespace opfit
