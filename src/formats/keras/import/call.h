#pragma once

#include <nlohmann/json_fwd.hpp>

#include "ops/builder.h"

namespace opfit::keras::importing {

class Call;

// Lists are separated by spaces.
struct LayerConverter {
  std::string_view types;
  Outcome (*import_ops)(Builder& b, const Call& c);
  // The config entries and keyword arguments that it reads, or that do not matter. Any other is refused, unless it is
  // None or False. "*" allows all.
  std::string_view settings;
  // The call's parameters, in order. "x|input" is read as "x", and may also be passed as "input".
  std::string_view parameters = "x|inputs";
};

using LayerConverters = std::vector<LayerConverter>;

// The config and the arguments of one call of a layer, by name. A name may be a path, as "padding/0/1". A setting that
// is None counts as missing. A getter refuses one of the wrong kind, or one that is missing and has no fallback.
class Call {
 public:
  enum class Kind : uint8_t { missing, flag, integer, number, text, list, object, tensor };

  Call(const Node& node, const LayerConverter& converter);
  // A layer that is a setting of this one, such as an activation, with the same tensors and weights.
  Call inner(const std::string& name, std::string_view settings) const;

  const std::string& type() const { return type_; }
  bool is_keras_3() const { return node_->version >= 3; }
  bool is_keras_3_since(int minor) const;
  size_t output_count() const { return node_->outputs.size(); }

  Kind kind(const std::string& name) const;
  bool has(const std::string& name) const { return kind(name) != Kind::missing; }
  size_t length(const std::string& name) const;  // of a list
  bool flag(const std::string& name, bool fallback = false) const;
  int64_t integer(const std::string& name, std::optional<int64_t> fallback = {}) const;
  double number(const std::string& name, std::optional<double> fallback = {}) const;
  std::string text(const std::string& name, const char* fallback = nullptr) const;
  Ints integers(const std::string& name) const;  // a lone integer counts as a list of one
  // One for each of `count` axes, each at least 1. A lone integer is repeated.
  Ints positive_integers(const std::string& name, int count, std::optional<int64_t> fallback = {}) const;
  DType dtype(const std::string& name, std::optional<DType> fallback = {}) const;

  Value tensor(const std::string& name = "x") const;
  Values tensors(const std::string& name = "x") const;  // a lone tensor counts as a list of one; empty if missing
  Value mask(const std::string& name = "x") const;      // of a tensor; null if it has none
  // A tensor, or numbers and nested lists as a constant of `dtype`.
  Value operand(Builder& b, const std::string& name, DType dtype) const;
  Shape sizes(Builder& b, const std::string& name) const;  // integers, some or all of which may be tensors

  Values weights(Builder& b) const;                // as float32
  Values weights(Builder& b, size_t count) const;  // refuses any other number of them

 private:
  const nlohmann::json& at(const std::string& name) const;
  const nlohmann::json& expect(const std::string& name, bool is_right, std::string_view wanted) const;
  void check_settings(std::string_view settings, std::string_view parameters) const;

  const Node* node_;
  std::string type_;
  std::shared_ptr<nlohmann::json> settings_;
};

}  // namespace opfit::keras::importing
