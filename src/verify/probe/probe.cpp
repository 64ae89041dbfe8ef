#include "verify/probe/probe.h"

#include <algorithm>
#include <bit>

#include "graph/words.h"
#include "verify/probe/sample.h"

namespace opfit::probing {
namespace {

template <class List, class Item>
bool has(const List& list, const Item& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

// ("input.rank", "{max: 4}") gives "input: {rank: {max: 4}}".
std::string nested(std::string_view key, const std::string& limit) {
  const size_t dot = key.find('.');
  if (dot == std::string_view::npos) return fmt::format("{}: {}", key, limit);
  return fmt::format("{}: {{{}}}", key.substr(0, dot), nested(key.substr(dot + 1), limit));
}

std::string exactly(const Aspect& aspect) {
  const Data values = aspect.values();
  if (aspect.is_flag) return values[0].number != 0 ? "true" : "false";
  if (aspect.level == Level::data && !aspect.is_list) return to_string(values[0]);
  Strings parts{fmt::format("count: {}", values.size())};
  for (size_t i = 0; i < values.size(); ++i) parts.push_back(fmt::format("{}: {}", i, values[i]));
  return fmt::format("{{{}}}", join(parts, ", "));
}

std::string condition_for(const Form& form, const Sample& sample) {
  Strings parts;
  for (std::string key : split_list(form.marks)) {
    const bool is_floor = key.ends_with('+');
    if (is_floor) key.pop_back();
    const std::optional<Aspect> found = sample.find(key);
    if (!found) continue;
    const std::string limit = is_floor ? fmt::format("{{min: {}}}", found->values()[0]) : exactly(*found);
    parts.push_back(nested(key, limit));
  }
  return parts.empty() ? "" : fmt::format("when: {{{}}}, ", join(parts, ", "));
}

// The largest value that passes, given one that does and one that does not. Limits are mostly a power of two, or one
// less, so those are tried first.
int64_t largest_passing(int64_t good, int64_t bad, const std::function<bool(int64_t)>& passes) {
  const auto attempt = [&](int64_t value) {
    if (good < value && value < bad) (passes(value) ? good : bad) = value;
  };
  const auto bits = [](int64_t value) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(value))); };
  while (bits(good) < bits(bad - 1)) attempt(int64_t{1} << (bits(good) + bits(bad - 1) - 1) / 2);
  attempt(good + 1);
  attempt(bad - 1);
  while (bad - good > 1) attempt((good + bad) / 2);
  return good;
}

// One form, as one of the format's ops.
struct Variant {
  const Form* form;
  std::string op;
  std::string condition;
  bool accepted;
  Strings limits;
};

class Learner {
 public:
  explicit Learner(const Subject& subject) : subject_(subject), base_{.kind = subject.kind} {}

  Learned learn() {
    for (const Form& form : forms_) try_spellings(form);
    for (Variant& variant : variants_) {
      if (!variant.accepted) continue;
      if (learned_.ops.try_emplace(variant.op).second) leaders_.push_back(&variant);
      for (const Dial& dial : variant.form->dials) {
        for (const std::string& limit : limits_of(variant, dial).value_or(Strings{})) variant.limits.push_back(limit);
      }
    }
    if (leaders_.empty()) return learned_;
    learn_types();
    for (const Dial& dial : shared_dials()) learn_shared(dial);
    learn_dynamic_sizes();
    for (const Variant& variant : variants_) record(variant);
    std::sort(learned_.refused_ops.begin(), learned_.refused_ops.end());
    return learned_;
  }

 private:
  std::unique_ptr<Sample> sample(const Variant& variant, const Settings& settings) const {
    return Sample::of(*variant.form, settings, *subject_.format, subject_.opset,
                      [&](const std::string& op) { return op == variant.op; });
  }

  std::unique_ptr<Sample> sample(const Variant& variant, const Dial& dial, int64_t value) const {
    Settings settings = base_;
    settings.*dial.setting = value;
    return sample(variant, settings);
  }

  bool accepts(const Sample& sample) const { return subject_.accepts(sample.path(), sample.op()); }

  // A format may have several ops for one form.
  void try_spellings(const Form& form) {
    Strings seen;
    const auto is_new = [&](const std::string& op) { return !has(seen, op); };
    while (const auto next = Sample::of(form, base_, *subject_.format, subject_.opset, is_new)) {
      seen.push_back(next->op());
      variants_.push_back({&form, next->op(), condition_for(form, *next), accepts(*next)});
    }
  }

  // Nothing where the dial cannot be turned on this op.
  std::optional<Strings> limits_of(const Variant& variant, const Dial& dial) const {
    return dial.choices.empty() ? bisected(variant, dial) : chosen(variant, dial);
  }

  std::optional<Strings> bisected(const Variant& variant, const Dial& dial) const {
    const auto top = sample(variant, dial, dial.most);
    const Strings keys = split_list(dial.keys);
    const auto key = std::find_if(keys.begin(), keys.end(), [&](const std::string& each) {
      const std::optional<Aspect> found = top ? top->find(each) : std::nullopt;
      return found && found->values() == Data{dial.most};
    });
    if (key == keys.end()) return std::nullopt;
    if (accepts(*top)) return Strings{};
    const int64_t most = largest_passing(base_.*dial.setting, dial.most, [&](int64_t value) {
      const auto next = sample(variant, dial, value);
      return next && accepts(*next);
    });
    return Strings{nested(*key, fmt::format("{{max: {}}}", most))};
  }

  std::optional<Strings> chosen(const Variant& variant, const Dial& dial) const {
    const Strings keys = split_list(dial.keys);
    const auto start = sample(variant, base_);
    if (!start->find(keys[0])) return std::nullopt;
    Strings passed{exactly(*start->find(keys[0]))};
    bool all_passed = true;
    for (const int64_t value : dial.choices) {
      const auto next = sample(variant, dial, value);
      if (!next) continue;
      if (accepts(*next)) {
        passed.push_back(exactly(next->find(keys[0]).value()));
      } else {
        all_passed = false;
      }
    }
    Strings limits;
    for (const std::string& key : keys) limits.push_back(nested(key, fmt::format("[{}]", join(passed, ", "))));
    return all_passed ? Strings{} : limits;
  }

  // Asks each op, unless at least two witnesses answer and all agree. Returns that answer, if so.
  std::optional<Strings> survey(const std::function<std::optional<Strings>(const Variant&)>& ask,
                                const std::function<void(const std::string& op, const Strings&)>& keep) const {
    std::vector<std::pair<const Variant*, Strings>> answers;
    for (const bool witnesses : {true, false}) {
      for (const Variant* leader : leaders_) {
        if (leader->form->is_witness != witnesses) continue;
        if (std::optional<Strings> answer = ask(*leader)) answers.emplace_back(leader, std::move(*answer));
      }
      const auto agrees = [&](const auto& each) { return each.second == answers[0].second; };
      if (witnesses && !subject_.thorough && answers.size() >= 2 &&
          std::all_of(answers.begin(), answers.end(), agrees)) {
        return answers[0].second;
      }
    }
    for (const auto& [leader, answer] : answers) keep(leader->op, answer);
    return std::nullopt;
  }

  void learn_shared(const Dial& dial) {
    const auto keep = [&](const std::string& op, const Strings& limits) {
      for (const std::string& limit : limits) learned_.ops[op].push_back(limit);
    };
    const auto ask = [&](const Variant& variant) {
      const std::vector<Dial>& own = variant.form->dials;
      const bool is_known =
          std::any_of(own.begin(), own.end(), [&](const Dial& each) { return each.keys == dial.keys; });
      return is_known ? std::nullopt : limits_of(variant, dial);
    };
    const auto common = survey(ask, keep);
    for (const std::string& limit : common.value_or(Strings{})) learned_.every_op.push_back(limit);
  }

  void learn_types() {
    std::map<std::string, Strings> types;
    for (const Variant* leader : leaders_) types[leader->op] = {to_string(base_.kind)};
    const auto keep = [&](const std::string& op, const Strings& taken) {
      types[op].insert(types[op].end(), taken.begin(), taken.end());
    };
    for (const Kind kind : {Kind::int8, Kind::uint8, Kind::int16, Kind::float32, Kind::int32, Kind::int64}) {
      if (kind == base_.kind || (is_quantized_kind(kind) && !subject_.format->quantizes_in_types)) continue;
      const auto ask = [&](const Variant& variant) -> std::optional<Strings> {
        const auto other = sample(variant, {.kind = kind});
        if (!other) return std::nullopt;
        return accepts(*other) ? Strings{to_string(kind)} : Strings{};
      };
      // Few witnesses take plain integers, so that they do says little of the other ops.
      if (const std::optional<Strings> common = survey(ask, keep)) {
        for (const Variant* leader : leaders_) {
          const bool is_plain = is_integer(kind) && !is_quantized_kind(kind);
          keep(leader->op, is_plain && !common->empty() ? ask(*leader).value_or(Strings{}) : *common);
        }
      }
    }

    for (const Variant* leader : leaders_) {
      const bool is_first = sample(*leader, base_)->find("input.type")->values() == Data{to_string(base_.kind)};
      const std::string taken = fmt::format("[{}]", join(types[leader->op], ", "));
      learned_.ops[leader->op].push_back(nested(is_first ? "input.type" : "output.type", taken));
    }
    if (!is_quantized_kind(base_.kind)) return;
    const Strings& typical = types[leaders_[0]->op];
    if (!has(typical, "int16")) learned_.quantization["int16"] = "false";
    if (has(typical, "float32")) return;
    learned_.quantization["required"] = "true";
    if (base_.kind != Kind::int16) learned_.quantization["boundary"] = to_string(base_.kind);
  }

  void learn_dynamic_sizes() {
    for (const auto& [axis, key] : {std::pair{0, "static"}, {1, "static_beyond_the_batch"}}) {
      for (const Variant* leader : leaders_) {
        const auto dynamic = sample(*leader, {.kind = base_.kind, .dynamic_axis = axis});
        if (!dynamic || dynamic->find("input.static")->values() == Data{1.0}) continue;
        if (accepts(*dynamic)) break;
        learned_.every_op.push_back(fmt::format("activations: {{{}: true}}", key));
        return;
      }
    }
  }

  void record(const Variant& variant) {
    const auto add = [](Strings& list, const std::string& item) {
      if (!has(list, item)) list.push_back(item);
    };
    const auto entry = learned_.ops.find(variant.op);
    if (entry == learned_.ops.end()) return add(learned_.refused_ops, variant.op);
    const auto any_sibling = [&](const auto& holds) {
      return std::any_of(variants_.begin(), variants_.end(), [&](const Variant& other) {
        return other.op == variant.op && other.accepted && holds(other);
      });
    };

    for (const std::string& limit : variant.limits) {
      const bool is_partial =
          any_sibling([&](const Variant& other) { return !other.form->dials.empty() && !has(other.limits, limit); });
      add(entry->second, (is_partial ? variant.condition : "") + limit);
    }
    if (variant.accepted) return;
    if (!variant.form->need.empty()) learned_.quantization[std::string(variant.form->need)] = "false";
    if (variant.condition.empty() ||
        any_sibling([&](const Variant& other) { return other.condition == variant.condition; })) {
      add(learned_.warnings,
          fmt::format("{} was refused in a form that the profile cannot tell from one that was taken", variant.op));
    } else {
      add(entry->second, variant.condition + "allowed: false");
    }
  }

  const Subject& subject_;
  const Settings base_;
  const std::vector<Form> forms_ = all_forms();
  std::vector<Variant> variants_;
  std::vector<const Variant*> leaders_;  // the first form of each op that was taken
  Learned learned_;
};

}  // namespace

Learned learn(const Subject& subject) { return Learner(subject).learn(); }

}  // namespace opfit::probing
