#include "debug/probe/probe.h"

#include <algorithm>
#include <bit>

#include "debug/probe/sample.h"
#include "support/words.h"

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

// A form, written as one particular op of the format.
struct Variant {
  const Form* form;
  std::string op;
  std::string condition;
  bool accepted;
  Strings limits;
};

class Learner {
 public:
  explicit Learner(const ProbedCompiler& compiler) : compiler_(compiler), base_{.dtype = compiler.dtype} {}

  Learned learn() {
    for (const Form& form : forms_) try_patterns(form);
    for (Variant& variant : variants_) {
      if (!variant.accepted) continue;
      if (learned_.ops.try_emplace(variant.op).second) leaders_.push_back(&variant);
      for (const ProbedSetting& probed : variant.form->probed_settings) {
        for (const std::string& limit : limits_of(variant, probed).value_or(Strings{})) variant.limits.push_back(limit);
      }
    }
    if (leaders_.empty()) return learned_;
    learn_types();
    for (const ProbedSetting& probed : shared_settings()) learn_shared(probed);
    learn_dynamic_sizes();
    for (const Variant& variant : variants_) record(variant);
    std::sort(learned_.refused_ops.begin(), learned_.refused_ops.end());
    return learned_;
  }

 private:
  std::unique_ptr<Sample> sample(const Variant& variant, const Settings& settings) const {
    return Sample::of(*variant.form, settings, *compiler_.format, compiler_.opset,
                      [&](const std::string& op) { return op == variant.op; });
  }

  std::unique_ptr<Sample> sample(const Variant& variant, const ProbedSetting& probed, int64_t value) const {
    Settings settings = base_;
    settings.*probed.setting = value;
    return sample(variant, settings);
  }

  bool accepts(const Sample& sample) const { return compiler_.accepts(sample.path(), sample.op()); }

  // A format may have several ops for one form.
  void try_patterns(const Form& form) {
    Strings seen;
    const auto is_new = [&](const std::string& op) { return !has(seen, op); };
    while (const auto next = Sample::of(form, base_, *compiler_.format, compiler_.opset, is_new)) {
      seen.push_back(next->op());
      variants_.push_back({&form, next->op(), condition_for(form, *next), accepts(*next)});
    }
  }

  // Nothing if the setting does not apply to this op.
  std::optional<Strings> limits_of(const Variant& variant, const ProbedSetting& probed) const {
    return probed.choices.empty() ? bisected(variant, probed) : chosen(variant, probed);
  }

  std::optional<Strings> bisected(const Variant& variant, const ProbedSetting& probed) const {
    const auto top = sample(variant, probed, probed.most);
    const Strings keys = split_list(probed.keys);
    const auto key = std::find_if(keys.begin(), keys.end(), [&](const std::string& each) {
      const std::optional<Aspect> found = top ? top->find(each) : std::nullopt;
      return found && found->values() == Data{probed.most};
    });
    if (key == keys.end()) return std::nullopt;
    if (accepts(*top)) return Strings{};
    const int64_t most = largest_passing(base_.*probed.setting, probed.most, [&](int64_t value) {
      const auto next = sample(variant, probed, value);
      return next && accepts(*next);
    });
    return Strings{nested(*key, fmt::format("{{max: {}}}", most))};
  }

  std::optional<Strings> chosen(const Variant& variant, const ProbedSetting& probed) const {
    const Strings keys = split_list(probed.keys);
    const auto start = sample(variant, base_);
    if (!start->find(keys[0])) return std::nullopt;
    Strings passed{exactly(*start->find(keys[0]))};
    bool all_passed = true;
    for (const int64_t value : probed.choices) {
      const auto next = sample(variant, probed, value);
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

  // Asks the representative forms first. If at least two answer and all agree, returns that answer. Otherwise asks
  // every op, and hands each answer to `keep`.
  std::optional<Strings> survey(const std::function<std::optional<Strings>(const Variant&)>& ask,
                                const std::function<void(const std::string& op, const Strings&)>& keep) const {
    std::vector<std::pair<const Variant*, Strings>> answers;
    for (const bool representatives : {true, false}) {
      for (const Variant* leader : leaders_) {
        if (leader->form->is_representative != representatives) continue;
        if (std::optional<Strings> answer = ask(*leader)) answers.emplace_back(leader, std::move(*answer));
      }
      const auto agrees = [&](const auto& each) { return each.second == answers[0].second; };
      if (representatives && !compiler_.thorough && answers.size() >= 2 &&
          std::all_of(answers.begin(), answers.end(), agrees)) {
        return answers[0].second;
      }
    }
    for (const auto& [leader, answer] : answers) keep(leader->op, answer);
    return std::nullopt;
  }

  void learn_shared(const ProbedSetting& probed) {
    const auto keep = [&](const std::string& op, const Strings& limits) {
      for (const std::string& limit : limits) learned_.ops[op].push_back(limit);
    };
    const auto ask = [&](const Variant& variant) {
      const std::vector<ProbedSetting>& own = variant.form->probed_settings;
      const bool is_known =
          std::any_of(own.begin(), own.end(), [&](const ProbedSetting& each) { return each.keys == probed.keys; });
      return is_known ? std::nullopt : limits_of(variant, probed);
    };
    const auto common = survey(ask, keep);
    for (const std::string& limit : common.value_or(Strings{})) learned_.every_op.push_back(limit);
  }

  void learn_types() {
    std::map<std::string, Strings> types;
    for (const Variant* leader : leaders_) types[leader->op] = {to_string(base_.dtype)};
    const auto keep = [&](const std::string& op, const Strings& taken) {
      types[op].insert(types[op].end(), taken.begin(), taken.end());
    };
    for (const DType dtype : {DType::int8, DType::uint8, DType::int16, DType::float32, DType::int32, DType::int64}) {
      if (dtype == base_.dtype || (is_quantized_dtype(dtype) && !compiler_.format->quantizes_in_types)) continue;
      const auto ask = [&](const Variant& variant) -> std::optional<Strings> {
        const auto other = sample(variant, {.dtype = dtype});
        if (!other) return std::nullopt;
        return accepts(*other) ? Strings{to_string(dtype)} : Strings{};
      };
      // Few representative forms can be built with plain integers, so each op is asked about those.
      if (const std::optional<Strings> common = survey(ask, keep)) {
        for (const Variant* leader : leaders_) {
          const bool is_plain = is_integer(dtype) && !is_quantized_dtype(dtype);
          keep(leader->op, is_plain && !common->empty() ? ask(*leader).value_or(Strings{}) : *common);
        }
      }
    }

    for (const Variant* leader : leaders_) {
      const bool is_first = sample(*leader, base_)->find("input.type")->values() == Data{to_string(base_.dtype)};
      const std::string taken = fmt::format("[{}]", join(types[leader->op], ", "));
      learned_.ops[leader->op].push_back(nested(is_first ? "input.type" : "output.type", taken));
    }
    if (!is_quantized_dtype(base_.dtype)) return;
    const Strings& typical = types[leaders_[0]->op];
    if (!has(typical, "int16")) learned_.quantization["int16"] = "false";
    if (has(typical, "float32")) return;
    learned_.quantization["required"] = "true";
    if (base_.dtype != DType::int16) learned_.quantization["boundary"] = to_string(base_.dtype);
  }

  void learn_dynamic_sizes() {
    for (const auto& [axis, key] : {std::pair{0, "static"}, {1, "static_beyond_the_batch"}}) {
      for (const Variant* leader : leaders_) {
        const auto dynamic = sample(*leader, {.dtype = base_.dtype, .dynamic_axis = axis});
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
    const auto any_accepted_form = [&](const auto& holds) {
      return std::any_of(variants_.begin(), variants_.end(), [&](const Variant& other) {
        return other.op == variant.op && other.accepted && holds(other);
      });
    };

    for (const std::string& limit : variant.limits) {
      const bool is_partial = any_accepted_form(
          [&](const Variant& other) { return !other.form->probed_settings.empty() && !has(other.limits, limit); });
      add(entry->second, (is_partial ? variant.condition : "") + limit);
    }
    if (variant.accepted) return;
    if (!variant.form->quantization_key.empty())
      learned_.quantization[std::string(variant.form->quantization_key)] = "false";
    if (variant.condition.empty() ||
        any_accepted_form([&](const Variant& other) { return other.condition == variant.condition; })) {
      add(learned_.warnings,
          fmt::format("{} was refused in a form that the profile cannot tell from one that was taken", variant.op));
    } else {
      add(entry->second, variant.condition + "allowed: false");
    }
  }

  const ProbedCompiler& compiler_;
  const Settings base_;
  const std::vector<Form> forms_ = all_forms(*compiler_.format);
  std::vector<Variant> variants_;
  std::vector<const Variant*> leaders_;  // the first form of each op that was taken
  Learned learned_;
};

}  // namespace

Learned learn(const ProbedCompiler& compiler) { return Learner(compiler).learn(); }

}  // namespace opfit::probing
