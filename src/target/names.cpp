#include "target/names.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>
#include <sstream>

#include "formats/onnx/onnx.h"
#include "formats/openvino/openvino.h"
#include "formats/tflite/schema.h"
#include "formats/tflite/tflite.h"
#include "support/words.h"
#include "target/facts.h"

namespace opfit {
namespace {

using OpTable = std::map<std::string, Strings>;  // each op's attributes

constexpr const char* kOnnxNames =
#include "target/onnx_names.inc"
    ;
constexpr const char* kOpenVinoNames =
#include "target/openvino_names.inc"
    ;
constexpr const char* kTfliteCustomNames =
    "TFLite_Detection_PostProcess: detections_per_class h_scale max_classes_per_detection max_detections "
    "nms_iou_threshold nms_score_threshold num_classes use_regular_nms w_scale x_scale y_scale "
    "Convolution2DTransposeBias: MaxPoolingWithArgmax2D: MaxUnpooling2D: Resampler:";

// As OpenVINO's operation sets name them, and as its files do.
constexpr std::pair<const char*, const char*> kIrSpellings[] = {
    {"Relu", "ReLU"}, {"PRelu", "PReLU"}, {"Softmax", "SoftMax"}};

// An op is followed by a colon, and then by its attributes.
OpTable parsed(const char* text) {
  OpTable table;
  Strings* attributes = nullptr;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (word.ends_with(':')) {
      attributes = &table[word.substr(0, word.size() - 1)];
    } else if (attributes) {
      attributes->push_back(word);
    }
  }
  return table;
}

OpTable tflite_ops() {
  OpTable table = parsed(kTfliteCustomNames);
  for (int code = 0; !tflite::builtin_name(code).starts_with("BUILTIN_"); ++code) {
    if (code == tflite::kCustomCode) continue;  // a custom op goes by its own name
    Strings& attributes = table[tflite::builtin_name(code)];
    for (const tflite::Field& field : tflite::options_of(code).fields) attributes.emplace_back(field.name);
  }
  return table;
}

OpTable openvino_ops() {
  OpTable table = parsed(kOpenVinoNames);
  for (const auto& [in_opset, in_files] : kIrSpellings) table[in_files] = table.at(in_opset);
  return table;
}

const OpTable& ops_of(Dialect format) {
  static const OpTable onnx = parsed(kOnnxNames);
  static const OpTable tflite = tflite_ops();
  static const OpTable openvino = openvino_ops();
  return format == onnx::kDialect ? onnx : format == tflite::kDialect ? tflite : openvino;
}

Strings op_names(Dialect format) {
  const auto names = std::views::keys(ops_of(format));
  return {names.begin(), names.end()};
}

bool contains(const Strings& names, const std::string& name) { return std::ranges::count(names, name) > 0; }

// Without letter case and underscores, which people misremember most. Cut where no real name goes on.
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

bool is_slip_for(const std::string& name, const Strings& known) {
  const std::string typed = folded(name);
  const size_t allowed = typed.size() < 4 ? 0 : typed.size() < 8 ? 1 : 2;
  return std::ranges::any_of(known, [&](const std::string& each) {
    const std::string letters = folded(each);
    const size_t gap = std::max(typed.size(), letters.size()) - std::min(typed.size(), letters.size());
    return gap <= allowed && edit_distance(typed, letters) <= allowed;
  });
}

// Another format's name for an op, the start of one such as BatchNorm, or the style of TFLite's builtin ops.
bool looks_standard(const std::string& op, Dialect format) {
  const std::string typed = folded(op);
  const auto is_lower = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  if (format == tflite::kDialect && std::ranges::none_of(op, is_lower)) return true;
  return std::ranges::any_of(std::array{onnx::kDialect, tflite::kDialect, openvino::kDialect}, [&](Dialect any) {
    const Strings names = op_names(any);
    const auto continues = [&](const std::string& each) { return folded(each).starts_with(typed); };
    return is_slip_for(op, names) || std::ranges::any_of(names, continues);
  });
}

// Whether a limit speaks of a domain whose ops are not listed here.
bool names_other_domain(const Limit& limit) {
  const auto is_other = [](const Datum& domain) {
    return !contains({"ai.onnx", "ai.onnx.ml", "com.microsoft"}, lowercase(domain.word));
  };
  const auto takes_other = [&](const Bound& bound) {
    return bound.test == Test::one_of && std::ranges::any_of(bound.operands, is_other);
  };
  if (limit.key == "domain") return std::ranges::any_of(limit.bounds, takes_other);
  return std::ranges::any_of(limit.all, names_other_domain) || std::ranges::any_of(limit.when, names_other_domain);
}

class NameChecker {
 public:
  NameChecker(const Profile& profile, const std::optional<Strings>& custom_ops)
      : profile_(profile), ops_(ops_of(profile.format)), lists_custom_ops_(custom_ops.has_value()) {
    if (custom_ops) custom_.insert(custom_ops->begin(), custom_ops->end());
    for (const auto& [op, limits] : profile.ops) {
      if (std::ranges::any_of(limits, names_other_domain)) custom_.insert(op);
    }
  }

  // Each gives the cause, or nothing for a name that is right.
  std::optional<std::string> fault_in_op(const std::string& op, bool has_limits) const {
    if (ops_.contains(op) || custom_.contains(op)) return std::nullopt;
    const Dialect format = profile_.format;
    if (format == tflite::kDialect && (op.starts_with("Flex") || op.starts_with("BUILTIN_"))) return std::nullopt;
    const Strings known = op_names(format);
    if (!lists_custom_ops_ && !is_slip_for(op, known) && !(has_limits && looks_standard(op, format)))
      return std::nullopt;
    return fmt::format("\"{}\" is not an op of this format; the nearest is \"{}\". List a custom op under custom_ops",
                       op, nearest(op, known));
  }

  // `uses` share one place in the text, and it is enough that the key means something for one of their ops.
  std::optional<std::string> fault_in_key(const std::vector<const Mention*>& uses) const {
    const std::string& key = uses[0]->name;
    Strings known = layer_fact_names(profile_.format);
    if (contains(known, key)) return std::nullopt;
    Strings owners;
    for (const Mention* use : uses) {
      if (level_after(Level::layer, key, profile_.format, use->op) == Level::tensor) return std::nullopt;
      if (use->op.empty()) {
        for (const auto& entry : ops_) add_keys(entry.first, known);
        if (has_custom_ops() && !is_slip_for(key, known)) return std::nullopt;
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
    if (contains({"made_by", "used_by", "computed_by"}, value.key)) {
      const bool is_known = is_it("input") || is_it("constant") || std::ranges::any_of(std::views::keys(ops_), is_it);
      return is_known ? std::nullopt : fault_in_op(value.name, true);
    }
    const Strings known = values_of(value.op, value.key);
    if (known.empty() || std::ranges::any_of(known, is_it)) return std::nullopt;
    return fmt::format("{} is never \"{}\"; the nearest is \"{}\"", value.key, value.name, nearest(value.name, known));
  }

 private:
  void add_keys(const std::string& op, Strings& keys) const {
    const Strings operands = operand_names(profile_.format, op);
    keys.insert(keys.end(), operands.begin(), operands.end());
    keys.insert(keys.end(), ops_.at(op).begin(), ops_.at(op).end());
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
    const std::optional<int> code = profile_.format == tflite::kDialect ? tflite::builtin_code(op) : std::nullopt;
    if (!code) return words;
    for (const tflite::Field& field : tflite::options_of(*code).fields) {
      if (field.name == key) words.insert(words.end(), field.names.begin(), field.names.end());
    }
    return words;
  }

  const Profile& profile_;
  const OpTable& ops_;
  bool lists_custom_ops_;
  std::set<std::string> custom_;
};

}  // namespace

std::optional<Mistake> first_mistake(const Profile& profile, const std::vector<Mention>& mentions,
                                     const std::optional<Strings>& custom_ops) {
  using enum Mention::Role;
  const NameChecker checker(profile, custom_ops);
  std::map<std::pair<int, std::string>, std::vector<const Mention*>> uses_of_keys;
  for (const Mention& mention : mentions) {
    if (mention.role == key) uses_of_keys[{mention.position, mention.name}].push_back(&mention);
  }
  for (const Mention& mention : mentions) {
    std::optional<std::string> cause;
    if (mention.role == op) cause = checker.fault_in_op(mention.name, !profile.ops.at(mention.name).empty());
    if (mention.role == value) cause = checker.fault_in_value(mention);
    if (mention.role == key) {
      const std::vector<const Mention*>& uses = uses_of_keys.at({mention.position, mention.name});
      if (uses[0] == &mention) cause = checker.fault_in_key(uses);
    }
    if (cause) return Mistake{mention.line, *cause};
  }
  return std::nullopt;
}

Strings patterns_of_op(Dialect format, const std::string& op) {
  for (const auto& [in_opset, in_files] : kIrSpellings) {
    if (format == openvino::kDialect && (op == in_opset || op == in_files)) return {in_opset, in_files};
  }
  return {op};
}

}  // namespace opfit
