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
  if (bound.test == Test::min) return value.number >= operands[0].number;
  if (bound.test == Test::max) return value.number <= operands[0].number;
  if (bound.test == Test::multiple_of) return std::fmod(value.number, operands[0].number) == 0;
  const bool is_listed = std::find(operands.begin(), operands.end(), value) != operands.end();
  return is_listed == (bound.test == Test::one_of);
}

bool passes(const Bound& bound, const Aspect& aspect, const Data& values) {
  if (bound.test != Test::same_as) {
    return std::all_of(values.begin(), values.end(), [&](const Datum& value) { return passes(bound, value); });
  }
  std::optional other = Aspect{.node = aspect.node, .naming = aspect.naming};
  for (const Datum& key : bound.operands) {
    if (other) other = first_selected(*other, to_string(key));
  }
  return !other || other->values() == values;
}

Breach breach_of(const Limit& limit, const Aspect& aspect) {
  const Data values = aspect.values();
  const std::string label = aspect.label.value_or("");
  if (aspect.is_flag) {
    const size_t space = label.rfind(' ');
    std::string property = label.substr(space + 1);
    std::replace(property.begin(), property.end(), '_', ' ');
    const bool is_so = values[0].number != 0;
    const std::string owner = space == std::string::npos ? "it" : label.substr(0, space);
    return {fmt::format("{} is {}{}", owner, is_so ? "" : "not ", property), "", &limit.evidence};
  }
  const bool is_list = aspect.is_list || (aspect.level == Level::tensor && aspect.tensor.rank() > 0);
  const std::string shown = is_list ? "[" + listed(values, ",") + "]" : listed(values, ",");
  return {fmt::format("{} {} {}", label, is_list && label.ends_with('s') ? "are" : "is", shown),
          allowed_by(limit.bounds), &limit.evidence};
}

bool is_never(const Limit& limit) { return !limit.bounds.empty() && limit.bounds[0].test == Test::never; }

// If a layer lacks what a key names, a limit on it holds, but a condition (`when`, `unless`) does not.
bool holds(const Limit& limit, const Aspect& parent, bool is_condition);

bool all_hold(const std::vector<Limit>& limits, const Aspect& aspect, bool is_condition) {
  return std::ranges::all_of(limits, [&](const Limit& limit) { return holds(limit, aspect, is_condition); });
}

bool applies(const Limit& limit, const Aspect& aspect) {
  return all_hold(limit.when, aspect, true) && (limit.unless.empty() || !all_hold(limit.unless, aspect, true));
}

bool is_within_bounds(const Limit& limit, const Aspect& aspect, bool is_condition) {
  if (limit.bounds.empty() || is_never(limit)) return limit.bounds.empty();
  const Data elements = aspect.level == Level::tensor ? aspect.values() : Data();
  const Data& values = aspect.level == Level::tensor ? elements : aspect.data;
  if (values.empty()) return !is_condition;
  return std::ranges::all_of(limit.bounds, [&](const Bound& bound) { return passes(bound, aspect, values); });
}

bool holds_for(const Limit& limit, const Aspect& aspect, bool is_condition) {
  if (!applies(limit, aspect)) return true;
  const auto does_hold = [&](const Limit& alternative) { return holds(alternative, aspect, is_condition); };
  return is_within_bounds(limit, aspect, is_condition) && all_hold(limit.all, aspect, is_condition) &&
         (limit.any.empty() || std::ranges::any_of(limit.any, does_hold));
}

bool holds(const Limit& limit, const Aspect& parent, bool is_condition) {
  if (limit.key.empty()) return holds_for(limit, parent, is_condition);
  std::optional<bool> so_far;
  const auto test = [&](const Aspect& aspect) {
    so_far = so_far.value_or(true) && holds_for(limit, aspect, is_condition);
  };
  for_each_selected(parent, limit.key, std::ref(test));  // a std::function would allocate for a copy
  return so_far.value_or(!is_condition);
}

// Words each way in which a limit does not hold. Of alternatives, it takes the one with the fewest breaches.
void add_breaches(const Limit& limit, const Aspect& parent, std::vector<Breach>& found) {
  const auto add = [&](const Aspect& aspect) {
    if (!applies(limit, aspect)) return;
    if (is_never(limit)) {
      found.push_back({limit.evidence.note.empty() ? "this form is not supported" : "", "", &limit.evidence});
    } else if (!is_within_bounds(limit, aspect, false)) {
      found.push_back(breach_of(limit, aspect));
    }
    for (const Limit& part : limit.all) add_breaches(part, aspect, found);
    std::vector<Breach> nearest;
    for (const Limit& alternative : limit.any) {
      std::vector<Breach> own;
      add_breaches(alternative, aspect, own);
      if (own.empty()) return;
      if (nearest.empty() || own.size() < nearest.size()) nearest = std::move(own);
    }
    found.insert(found.end(), nearest.begin(), nearest.end());
  };
  if (limit.key.empty()) return add(parent);
  for_each_selected(parent, limit.key, std::ref(add));
}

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
  std::vector<Breach> found;
  if (!holds(limit, {.node = &node, .naming = limit.naming}, false))
    add_breaches(limit, {.label = "", .node = &node, .naming = limit.naming}, found);
  return found;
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
