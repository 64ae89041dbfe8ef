#include "target/names.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "formats/formats.h"
#include "formats/op_schemas.h"
#include "support/words.h"
#include "target/geometry.h"

namespace opfit {
namespace {

Strings op_names(Dialect format) {
  const auto names = std::views::keys(schema_of(format).ops);
  return {names.begin(), names.end()};
}

bool contains(const Strings& names, const std::string& name) { return std::ranges::count(names, name) > 0; }

// Drops letter case and underscores, which people misremember most. The length is capped to bound the comparison.
std::string folded(std::string_view name) {
  constexpr size_t kLongest = 80;
  std::string letters = lowercase(name.substr(0, kLongest));
  std::erase(letters, '_');
  return letters;
}

// How many letters must be added, dropped, changed or swapped with their neighbour.
size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

std::string nearest(const std::string& name, const Strings& known) {
  const std::string typed = folded(name);
  // A name that is cut short or drawn out counts as two edits at most.
  const auto distance = [&](const std::string& each) {
    const std::string letters = folded(each);
    const bool is_part =
        std::min(typed.size(), letters.size()) >= 4 && (letters.starts_with(typed) || typed.starts_with(letters));
    const size_t edits = edit_distance(typed, letters);
    return std::pair(is_part ? std::min<size_t>(edits, 2) : edits, edits);
  };
  return std::ranges::min(known, {}, distance);
}

bool is_typo_of(const std::string& name, const Strings& known) {
  const std::string typed = folded(name);
  const size_t allowed = typed.size() < 4 ? 0 : typed.size() < 8 ? 1 : 2;
  return std::ranges::any_of(known, [&](const std::string& each) {
    const std::string letters = folded(each);
    const size_t gap = std::max(typed.size(), letters.size()) - std::min(typed.size(), letters.size());
    return gap <= allowed && edit_distance(typed, letters) <= allowed;
  });
}

// Whether an unknown name is probably meant for a standard op: it is another format's name for one, the start of one
// (BatchNorm), or in the capitals that this format's ops have.
bool looks_standard(const std::string& op, Dialect format) {
  const std::string typed = folded(op);
  const auto is_lower = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  if (schema_of(format).has_capital_names && std::ranges::none_of(op, is_lower)) return true;
  return std::ranges::any_of(formats(), [&](const Format* any) {
    const Strings names = op_names(any->dialect);
    const auto continues = [&](const std::string& each) { return folded(each).starts_with(typed); };
    return is_typo_of(op, names) || std::ranges::any_of(names, continues);
  });
}

// Whether a limit names a domain other than the known ones, which makes its op a custom op.
bool names_other_domain(const Limit& limit, const Strings& known) {
  const auto is_other = [&](const Datum& domain) { return !contains(known, lowercase(domain.word)); };
  const auto takes_other = [&](const Bound& bound) {
    return bound.test == Test::one_of && std::ranges::any_of(bound.operands, is_other);
  };
  if (limit.key == "domain") return std::ranges::any_of(limit.bounds, takes_other);
  const auto does_too = [&](const Limit& part) { return names_other_domain(part, known); };
  return std::ranges::any_of(limit.all, does_too) || std::ranges::any_of(limit.when, does_too);
}

class NameChecker {
 public:
  NameChecker(const Profile& profile, AxisNaming naming, const std::optional<Strings>& custom_ops)
      : profile_(profile),
        naming_(naming),
        schema_(schema_of(profile.format)),
        ops_(schema_.ops),
        lists_custom_ops_(custom_ops.has_value()) {
    if (custom_ops) custom_.insert(custom_ops->begin(), custom_ops->end());
    const auto declares = [&](const Limit& limit) { return names_other_domain(limit, schema_.domains); };
    for (const auto& [op, limits] : profile.ops) {
      if (std::ranges::any_of(limits, declares)) custom_.insert(op);
    }
  }

  // Each gives the cause, or nothing for a name that is right.
  std::optional<std::string> fault_in_op(const std::string& op, bool has_limits) const {
    if (ops_.contains(op) || custom_.contains(op)) return std::nullopt;
    const Dialect format = profile_.format;
    const auto starts_it = [&](const std::string& prefix) { return op.starts_with(prefix); };
    if (std::ranges::any_of(schema_.custom_prefixes, starts_it)) return std::nullopt;
    const Strings known = op_names(format);
    if (!lists_custom_ops_ && !is_typo_of(op, known) && !(has_limits && looks_standard(op, format)))
      return std::nullopt;
    return fmt::format("\"{}\" is not an op of this format; the nearest is \"{}\". List a custom op under custom_ops",
                       op, nearest(op, known));
  }

  // `uses` share one place in the text, and it is enough that the key means something for one of their ops.
  std::optional<std::string> fault_in_key(const std::vector<const Mention*>& uses) const {
    const std::string& key = uses[0]->name;
    Strings known = layer_fact_names(profile_.format, naming_);
    if (contains(known, key)) return std::nullopt;
    Strings owners;
    for (const Mention* use : uses) {
      if (level_after(Level::layer, key, profile_.format, use->op) == Level::tensor) return std::nullopt;
      if (use->op.empty()) {
        for (const auto& entry : ops_) add_keys(entry.first, known);
        if (has_custom_ops() && !is_typo_of(key, known)) return std::nullopt;
      } else if (custom_.contains(use->op) || !ops_.contains(use->op)) {
        return std::nullopt;
      } else {
        add_keys(use->op, known);
      }
      if (contains(known, key)) return std::nullopt;
      owners.push_back(use->op.empty() ? "any op of this format" : use->op);
    }
    known.insert(known.end(), {"input", "inputs", "output", "outputs", "tensors", "activations", "when", "unless",
                               "any_of", "allowed", "source", "grade", "effect", "note", "fix"});
    return fmt::format("\"{}\" is not an attribute or a key of {}; the nearest is \"{}\"", key, join(owners, " or "),
                       nearest(key, known));
  }

  std::optional<std::string> fault_in_value(const Mention& value) const {
    const auto is_it = [&](const std::string& each) { return lowercase(each) == lowercase(value.name); };
    if (contains({"op", "made_by", "used_by", "computed_by"}, value.key)) {
      const bool is_known = is_it("input") || is_it("constant") || std::ranges::any_of(std::views::keys(ops_), is_it);
      return is_known ? std::nullopt : fault_in_op(value.name, true);
    }
    const Strings known = values_of(value.op, value.key);
    if (known.empty() || std::ranges::any_of(known, is_it)) return std::nullopt;
    return fmt::format("{} is never \"{}\"; the nearest is \"{}\"", value.key, value.name, nearest(value.name, known));
  }

 private:
  void add_keys(const std::string& op, Strings& keys) const {
    const OpSpec& spec = schema_.op(op);
    keys.insert(keys.end(), spec.operands.begin(), spec.operands.end());
    keys.insert(keys.end(), spec.attributes.begin(), spec.attributes.end());
    if (spec.kind != OpKind::window || naming_ != AxisNaming::by_role) return;
    for (const Fact& fact : window_facts()) keys.emplace_back(fact.name);
  }

  bool has_custom_ops() const {
    const auto is_custom = [&](const std::string& op) { return !ops_.contains(op); };
    return !custom_.empty() || std::ranges::any_of(std::views::keys(profile_.ops), is_custom);
  }

  // Empty where any word may be right.
  Strings values_of(const std::string& op, const std::string& key) const {
    Strings words;
    if (key == "type" && (op.empty() || ops_.contains(op))) {
      for (int dtype = 1; dtype <= static_cast<int>(DType::opaque); ++dtype)
        words.push_back(to_string(static_cast<DType>(dtype)));
    }
    const auto& choices = schema_.op(op).choices;
    if (const auto found = choices.find(key); found != choices.end()) {
      words.insert(words.end(), found->second.begin(), found->second.end());
    }
    return words;
  }

  const Profile& profile_;
  AxisNaming naming_;
  const OpSchema& schema_;
  const decltype(OpSchema::ops)& ops_;
  bool lists_custom_ops_;
  std::set<std::string> custom_;
};

}  // namespace

std::optional<Mistake> first_mistake(const Profile& profile, AxisNaming naming, const std::vector<Mention>& mentions,
                                     const std::optional<Strings>& custom_ops) {
  using enum Mention::Role;
  if (schema_of(profile.format).ops.empty()) return std::nullopt;
  const NameChecker checker(profile, naming, custom_ops);
  std::map<std::pair<int, std::string>, std::vector<const Mention*>> uses_of_keys;
  for (const Mention& mention : mentions) {
    if (mention.role == key) uses_of_keys[{mention.position, mention.name}].push_back(&mention);
  }
  for (const Mention& mention : mentions) {
    std::optional<std::string> cause;
    if (mention.role == op) {
      const auto limits = profile.ops.find(mention.name);  // none for an op that only a fusion names
      cause = checker.fault_in_op(mention.name, limits == profile.ops.end() || !limits->second.empty());
    }
    if (mention.role == value) cause = checker.fault_in_value(mention);
    if (mention.role == key) {
      const std::vector<const Mention*>& uses = uses_of_keys.at({mention.position, mention.name});
      if (uses[0] == &mention) cause = checker.fault_in_key(uses);
    }
    if (cause) return Mistake{mention.line, *cause};
  }
  return std::nullopt;
}

Strings synonyms_of(Dialect format, const std::string& op) {
  for (const Strings& names : schema_of(format).synonyms) {
    if (contains(names, op)) return names;
  }
  return {op};
}

}  // namespace opfit
