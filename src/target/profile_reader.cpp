#include "target/profile_reader.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "formats/common/memory_planner.h"
#include "formats/formats.h"
#include "support/error.h"
#include "support/words.h"
#include "target/aspect.h"
#include "target/names.h"

namespace opfit {
namespace {

constexpr int kDeepestLimit = 16;
constexpr size_t kLongestFusion = 16;
constexpr int kMostLimits = 200'000;  // YAML's aliases can make a short file very long

const std::initializer_list<std::string_view> kTests{"min", "max", "one_of", "none_of", "multiple_of", "same_as"};

// The value under a key in any letter case.
YAML::Node setting(const YAML::Node& map, std::string_view key) {
  for (const auto& entry : map) {
    if (lowercase(entry.first.Scalar()) == key) return entry.second;
  }
  return YAML::Node(YAML::NodeType::Undefined);
}

class Reader {
 public:
  explicit Reader(const ProfileContext& context) : context_(context) {}

  Profile read(const YAML::Node& root) {
    if (!root.IsMap())
      bad_input("{} is not a target profile: it should be a YAML map with name, format and ops", context_.origin);
    read_version(setting(root, "version"));
    if (const YAML::Node base = setting(root, "extends")) {
      if (!context_.load_base) fail(base, "profiles extend each other in a circle");
      profile_ = context_.load_base(text(base));
    } else {
      profile_.takes_other_ops = !setting(root, "ops");
    }
    profile_.infers_types = profile_.infers_types || naming_ == AxisNaming::by_role;
    profile_.name = Path(context_.origin).stem().string();

    const YAML::Node variant = preferred_variant(setting(root, "other_formats"));
    if (const YAML::Node format = setting(root, "format"); variant || format) {
      set_format(variant ? context_.preferred : dialect(format));
    }
    read_settings(root);
    if (variant) read_settings(variant);
    if (profile_.format == Dialect::core) {
      fail(root, fmt::format("a profile needs a format ({}) or a base", join_with(written_format_ids(), "or")));
    }
    read_limits(variant ? variant : root);
    if (const YAML::Node imports = setting(root, "imports")) read_imports(imports);
    for (Profile& imported : profile_.imports) imported.name = profile_.name;
    return std::move(profile_);
  }

 private:
  [[noreturn]] void fail(const YAML::Node& at, std::string_view cause) const {
    bad_input("{}, line {}: {}", context_.origin, at.Mark().line + 1, cause);
  }

  std::string text(const YAML::Node& node) const {
    if (!node.IsScalar()) fail(node, "a word or a sentence is needed here");
    return node.Scalar();
  }

  double number(const YAML::Node& node) const {
    const std::optional<double> value = parse_number(text(node));
    if (!value || std::isnan(*value)) fail(node, fmt::format("\"{}\" is not a number", node.Scalar()));
    return *value;
  }

  // The index of the word that `node` holds, in any letter case.
  template <class Words = std::initializer_list<std::string_view>>
  int choice(const YAML::Node& node, const Words& words) const {
    const auto found = std::find(words.begin(), words.end(), lowercase(text(node)));
    if (found != words.end()) return static_cast<int>(std::distance(words.begin(), found));
    fail(node, fmt::format("\"{}\" is not one of {}", node.Scalar(), join(Strings(words.begin(), words.end()), ", ")));
  }

  Dialect dialect(const YAML::Node& node) const {
    const Strings ids = written_format_ids();
    return format_with_id(ids[choice(node, ids)])->dialect;
  }

  bool flag(const YAML::Node& node) const { return choice(node, {"false", "true", "no", "yes"}) % 2 == 1; }

  Datum datum(const YAML::Node& node) const {
    const std::string word = lowercase(text(node));
    if (word == "true" || word == "false") return int64_t{word == "true" ? 1 : 0};
    if (const std::optional<double> value = parse_number(word)) return *value;
    return node.Scalar();
  }

  Data data(const YAML::Node& node) const {
    if (!node.IsSequence()) return {datum(node)};
    Data values;
    for (const YAML::Node& item : node) values.push_back(datum(item));
    return values;
  }

  void for_each_entry(const YAML::Node& map, const std::function<void(const YAML::Node&, const YAML::Node&)>& visit) {
    if (!map.IsMap()) fail(map, "keys with values are needed here");
    for (const auto& entry : map) visit(entry.first, entry.second);
  }

  // A profile that gives no version has version 1.
  void read_version(const YAML::Node& version) {
    if (!version || number(version) == 1) return;
    if (number(version) != kProfileVersion) {
      fail(version, fmt::format("this opfit reads profiles of versions 1 to {}", kProfileVersion));
    }
    naming_ = AxisNaming::by_role;
  }

  YAML::Node preferred_variant(const YAML::Node& variants) {
    if (variants) for_each_entry(variants, [&](const YAML::Node& format, const YAML::Node&) { dialect(format); });
    const bool has_choice = variants && context_.preferred != Dialect::core;
    return has_choice ? setting(variants, context_.preferred.id) : YAML::Node(YAML::NodeType::Undefined);
  }

  // The quantization scheme and the gaps start as those of the format's plain profile.
  void set_format(Dialect format) {
    if (std::exchange(profile_.format, format) == format || context_.is_plain) return;
    const Profile& plain = plain_profile(format);
    profile_.quantization.coverage = plain.quantization.coverage;
    profile_.quantization.activations = plain.quantization.activations;
    profile_.gaps = plain.gaps;
  }

  // A list replaces the base's gaps. A map adds some, or takes some away.
  void read_gaps(const YAML::Node& node) {
    const auto name = [&](const YAML::Node& word) {
      if (!context_.is_plain) choice(word, plain_profile(profile_.format).gaps.value_or(Gaps{}));
      return lowercase(text(word));
    };
    Gaps gaps;
    if (node.IsSequence()) {
      for (const YAML::Node& each : node) gaps.insert(name(each));
    } else {
      if (!node.IsMap()) fail(node, "gaps takes a list, or a map from gaps to true or false");
      gaps = profile_.gaps.value_or(Gaps{});
      for (const auto& entry : node) {
        gaps.erase(name(entry.first));
        if (flag(entry.second)) gaps.insert(name(entry.first));
      }
    }
    profile_.gaps = std::move(gaps);
  }

  bool read_evidence(const std::string& key, const YAML::Node& value, Evidence& evidence) const {
    if (key == "source") {
      evidence.source = text(value);
    } else if (key == "grade") {
      evidence.grade = static_cast<Grade>(choice(value, {"documented", "observed", "reported", "unverified"}));
    } else if (key == "effect") {
      evidence.effect = static_cast<Effect>(choice(value, {"avoided", "refused", "fails", "wrong"}));
    } else if (key == "note" || key == "fix") {
      (key == "note" ? evidence.note : evidence.fix) = text(value);
    } else {
      return false;
    }
    return true;
  }

  void read_quantization(const YAML::Node& map) {
    QuantizationNeeds& needs = profile_.quantization;
    for_each_entry(map, [&](const YAML::Node& key, const YAML::Node& value) {
      const std::array flags{
          &needs.required, &needs.per_channel_conv, &needs.per_channel_dense, &needs.block_zero_points,
          &needs.int16,    &needs.uint16,           &needs.saturates,         &needs.mixed_readers};
      const size_t index =
          choice(key, {"required", "per_channel_conv", "per_channel_dense", "block_zero_points", "int16", "uint16",
                       "saturates", "mixed_readers", "boundary", "coverage", "activations"});
      if (index < flags.size()) {
        *flags.at(index) = flag(value);
      } else if (index == flags.size()) {
        needs.boundary =
            std::array{DType::int8, DType::uint8, DType::float32}[choice(value, {"int8", "uint8", "float32"})];
      } else if (index == flags.size() + 1) {
        needs.coverage = static_cast<Coverage>(choice(value, {"all", "convolutions", "products"}));
      } else {
        needs.activations = choice(value, {"int8", "uint8"}) == 0 ? DType::int8 : DType::uint8;
      }
    });
  }

  void read_folding(const YAML::Node& list) {
    if (!list.IsSequence()) fail(list, "folds takes a list, such as [constants, shapes]");
    Folding& folding = profile_.folding = {};
    for (const YAML::Node& word : list) {
      const int index = choice(word, {"constants", "shapes", "defaults"});
      *std::array{&folding.constants, &folding.shapes, &folding.defaults}[index] = true;
    }
    if (!folding.constants && list.size() > 0) fail(list, "shapes and defaults are folded only with constants");
  }

  void read_settings(const YAML::Node& map) {
    for_each_entry(map, [&](const YAML::Node& key_node, const YAML::Node& value) {
      const std::string key = lowercase(text(key_node));
      if (read_evidence(key, value, profile_.evidence)) return;
      choice(key_node, {"version", "name",     "description", "extends",    "format",        "opset",
                        "runtime", "compiler", "chip",        "fallback",   "quantization",  "other_ops",
                        "tensors", "every_op", "ops",         "custom_ops", "other_formats", "imports",
                        "shared",  "gaps",     "arithmetic",  "folds",      "fuses",         "memory_planner"});
      if (key == "name") profile_.name = text(value);
      if (key == "description") profile_.description = text(value);
      if (key == "format") dialect(value);
      if (key == "opset") profile_.opset = static_cast<int>(std::clamp(number(value), 0.0, 1000.0));
      if (key == "runtime" || key == "compiler") {
        if (!context_.runtimes.empty()) choice(value, context_.runtimes);
        (key == "runtime" ? profile_.runtime : profile_.compiler) = lowercase(text(value));
      }
      if (key == "chip") profile_.chip = lowercase(text(value));
      if (key == "memory_planner") read_memory_planner(value);
      if (key == "fallback") profile_.fallback = static_cast<Fallback>(choice(value, {"none", "cpu", "one-segment"}));
      if (key == "other_ops") profile_.takes_other_ops = choice(value, {"refused", "allowed"}) == 1;
      if (key == "arithmetic") profile_.computes_in_half = choice(value, {"float32", "float16"}) == 1;
      if (key == "folds") read_folding(value);
      if (key == "quantization") read_quantization(value);
      if (key == "custom_ops") custom_ops_ = names(value);
    });
  }

  void read_memory_planner(const YAML::Node& value) {
    const auto planners = format_of(profile_.format).memory_planners;
    if (planners == nullptr) fail(value, fmt::format("opfit has no memory planner for {} files", profile_.format));
    Strings known;
    for (const MemoryPlanner& planner : planners()) known.emplace_back(planner.name);
    profile_.memory_planner = known.at(choice(value, known));
  }

  Strings names(const YAML::Node& node) const {
    if (!node.IsSequence()) return split_list(text(node));
    Strings all;
    for (const YAML::Node& each : node) all.push_back(text(each));
    return all;
  }

  void mention(Mention::Role role, std::string name, const YAML::Node& at) {
    mentions_.push_back({role, std::move(name), op_, property_, at.Mark().line + 1, at.Mark().pos});
  }

  void read_limits(const YAML::Node& map) {
    for_each_entry(map, [&](const YAML::Node& key_node, const YAML::Node& value) {
      const std::string key = lowercase(text(key_node));
      op_.clear();
      if (key == "gaps") {
        read_gaps(value);
      } else if (key == "fuses") {
        for_each_entry(value, [&](const YAML::Node& name, const YAML::Node& steps) { read_fusion(text(name), steps); });
      } else if (key == "tensors") {
        profile_.every_op.push_back(limit("activations", value, Level::tensor, profile_.evidence, 0));
      } else if (key == "every_op") {
        profile_.every_op.push_back(limit("", value, Level::layer, profile_.evidence, 0));
      } else if (key == "ops" && value.IsSequence()) {
        for (const YAML::Node& name : value) read_ops(name, YAML::Node());
      } else if (key == "ops") {
        for_each_entry(value, [&](const YAML::Node& ops, const YAML::Node& limits) { read_ops(ops, limits); });
      }
    });
    if (const std::optional<Mistake> mistake = first_mistake(profile_, naming_, mentions_, custom_ops_)) {
      bad_input("{}, line {}: {}", context_.origin, mistake->line, mistake->cause);
    }
  }

  // Replaces the base's fusion of that name. An empty list takes it away.
  void read_fusion(const std::string& name, const YAML::Node& steps) {
    if (!steps.IsSequence() || steps.size() > kLongestFusion)
      fail(steps, fmt::format("a fusion is a list of up to {} layers", kLongestFusion));
    std::erase_if(profile_.fusions, [&](const Fusion& each) { return each.name == name; });
    Fusion fusion{name};
    for (const YAML::Node& step : steps) {
      auto& choices = fusion.steps.emplace_back();
      const auto add = [&](const YAML::Node& ops, const YAML::Node& limits) {
        for (const std::string& op : split_list(text(ops))) {
          op_ = op;
          mention(Mention::Role::op, op, ops);
          std::vector<Limit>& own = choices[op];
          if (!limits.IsNull()) own.push_back(limit("", limits, Level::layer, profile_.evidence, 0));
        }
      };
      step.IsMap() ? for_each_entry(step, add) : add(step, YAML::Node());
    }
    if (!fusion.steps.empty()) profile_.fusions.push_back(std::move(fusion));
  }

  void read_imports(const YAML::Node& map) {
    profile_.imports.clear();
    for_each_entry(map, [&](const YAML::Node& format, const YAML::Node& limits) {
      Reader reader(context_);
      reader.naming_ = naming_;
      reader.profile_ = {.format = dialect(format),
                         .fallback = profile_.fallback,
                         .evidence = profile_.evidence,
                         .takes_other_ops = true};
      reader.profile_.infers_types = naming_ == AxisNaming::by_role;
      reader.read_settings(limits);
      reader.read_limits(limits);
      profile_.imports.push_back(std::move(reader.profile_));
    });
  }

  void read_ops(const YAML::Node& key, const YAML::Node& limits) {
    std::set<std::string> seen;
    for (const std::string& written : split_list(text(key))) {
      for (const std::string& name : synonyms_of(profile_.format, written)) {
        if (!seen.insert(name).second) continue;
        if (!profile_.ops.contains(name)) mention(Mention::Role::op, name, key);  // a base has checked its own
        read_op(name, limits);
      }
    }
  }

  // An op may be named several times, and its limits add up. They replace those that the base has for it.
  void read_op(const std::string& name, const YAML::Node& limits) {
    op_ = name;
    if (std::find(own_ops_.begin(), own_ops_.end(), name) == own_ops_.end()) {
      own_ops_.push_back(name);
      profile_.ops[name].clear();
    }
    if (limits.IsNull() || (limits.IsScalar() && flag(limits))) return;
    profile_.ops[name].push_back(limits.IsScalar() ? Limit{.bounds = {{Test::never}}, .evidence = profile_.evidence}
                                                   : limit("", limits, Level::layer, profile_.evidence, 0));
  }

  Bound bound(Test test, const YAML::Node& value) {
    if (test == Test::one_of || test == Test::none_of) {
      const Data operands = data(value);
      for (const Datum& each : operands) {
        if (!each.word.empty()) mention(Mention::Role::value, each.word, value);
      }
      return {test, operands};
    }
    if (test != Test::same_as) return {test, {number(value)}};
    const Strings keys = split_list(text(value), '.');
    Level level = Level::layer;
    for (const std::string& key : keys) level = follow(level, key, value);
    return {test, {keys.begin(), keys.end()}};
  }

  Limit limit(std::string key, const YAML::Node& node, Level level, const Evidence& inherited, int depth) {
    if (depth > kDeepestLimit || ++limits_ > kMostLimits)
      fail(node, "the limits are nested too deeply, or are too many");
    Limit result{.key = std::move(key), .evidence = inherited, .naming = naming_};
    const auto part = [&](const YAML::Node& each) { return limit("", each, level, result.evidence, depth + 1); };
    if (node.IsSequence() && node.size() > 0 && !node[0].IsScalar()) {
      for (const YAML::Node& each : node) result.all.push_back(part(each));
      return result;
    }
    if (!node.IsMap()) {
      if (level == Level::layer) fail(node, "say what this limit is on, such as stride_h or input");
      result.bounds.push_back(bound(Test::one_of, node));
      return result;
    }

    for (const auto& entry : node) read_evidence(text(entry.first), entry.second, result.evidence);
    for (const auto& entry : node) {
      const std::string word = text(entry.first);
      const YAML::Node& value = entry.second;
      const auto* test = std::find(kTests.begin(), kTests.end(), word);
      if (Evidence ignored; read_evidence(word, value, ignored)) continue;
      if (test != kTests.end() && level != Level::layer) {
        result.bounds.push_back(bound(static_cast<Test>(test - kTests.begin()), value));
      } else if (word == "allowed") {
        if (!flag(value)) result.bounds.insert(result.bounds.begin(), {Test::never});
      } else if (word == "when" || word == "unless") {
        (word == "when" ? result.when : result.unless).push_back(part(value));
      } else if (word == "any_of") {
        if (!value.IsSequence()) fail(value, "any_of takes a list");
        for (const YAML::Node& each : value) result.any.push_back(part(each));
      } else {
        result.all.push_back(nested(entry.first, value, level, result.evidence, depth + 1));
      }
    }
    return result;
  }

  Limit nested(const YAML::Node& key, const YAML::Node& value, Level level, const Evidence& evidence, int depth) {
    std::string word = text(key);
    if (level == Level::tensor && word == "types") word = "type";
    if (level == Level::tensor && word == "shape" && value.IsScalar() && lowercase(value.Scalar()) == "static") {
      return {.key = "static", .bounds = {{Test::one_of, {int64_t{1}}}}, .evidence = evidence};
    }
    const Level next = follow(level, word, key);
    const bool picks_elements = word == "each" || parse_integer(word);
    const std::string outer = std::exchange(property_, picks_elements ? property_ : word);
    Limit result = limit(word, value, next, evidence, depth);
    property_ = outer;
    return result;
  }

  Level follow(Level level, const std::string& key, const YAML::Node& at) {
    const std::optional<Level> next = level_after(level, key, profile_.format, op_);
    if (!next) fail(at, fmt::format("\"{}\" is not a kind of limit, nor a property that can be limited here", key));
    if (level == Level::layer) mention(Mention::Role::key, key, at);
    return *next;
  }

  const ProfileContext& context_;
  AxisNaming naming_ = AxisNaming::from_end;
  Profile profile_;
  std::string op_;
  std::string property_;  // the key whose values the current limit tests
  Strings own_ops_;
  std::optional<Strings> custom_ops_;
  std::vector<Mention> mentions_;
  int limits_ = 0;
};

}  // namespace

Profile read_profile(std::string_view yaml, const ProfileContext& context) try {
  return Reader(context).read(YAML::Load(std::string(yaml)));
} catch (const YAML::Exception& error) {
  bad_input("{}, line {}: {}", context.name_as_given, error.mark.line + 1, error.msg);
}

}  // namespace opfit
