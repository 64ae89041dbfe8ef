#pragma once

#include <tuple>

#include "ops/movement.h"
#include "ops/spatial.h"
#include "support/error.h"

// Makes an op's OpInfo from its members. Include it only where ops are defined:
//   const OpInfo Slice::info = define<Slice>({.name = "Slice", .nature = Nature::movement});
namespace opfit {
namespace reflection {

struct AnyField {
  template <class T>
  operator T() const;
};

template <class T, class... Fields>
constexpr size_t field_count() {
  if constexpr (requires { T{Fields{}..., AnyField{}}; }) {
    return field_count<T, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

// References to an aggregate's fields, so that no op has to list its own for comparing, printing or substituting.
template <class T>
auto fields_of(T& op) {
  constexpr size_t kCount = field_count<std::remove_const_t<T>>();
  // clang-format off
  if constexpr (kCount == 0) { return std::tie(); }
  else if constexpr (kCount == 1) { auto& [a] = op; return std::tie(a); }
  else if constexpr (kCount == 2) { auto& [a, b] = op; return std::tie(a, b); }
  else if constexpr (kCount == 3) { auto& [a, b, c] = op; return std::tie(a, b, c); }
  else if constexpr (kCount == 4) { auto& [a, b, c, d] = op; return std::tie(a, b, c, d); }
  else if constexpr (kCount == 5) { auto& [a, b, c, d, e] = op; return std::tie(a, b, c, d, e); }
  else if constexpr (kCount == 6) { auto& [a, b, c, d, e, f] = op; return std::tie(a, b, c, d, e, f); }
  else if constexpr (kCount == 7) { auto& [a, b, c, d, e, f, g] = op; return std::tie(a, b, c, d, e, f, g); }
  else if constexpr (kCount == 8) { auto& [a, b, c, d, e, f, g, h] = op; return std::tie(a, b, c, d, e, f, g, h); }
  else { auto& [a, b, c, d, e, f, g, h, i] = op; return std::tie(a, b, c, d, e, f, g, h, i); }
  // clang-format on
}

template <class T>
constexpr bool kIsList = false;
template <class T>
constexpr bool kIsList<std::vector<T>> = true;

template <class T>
std::string text_of(const T& field) {
  if constexpr (kIsList<T>) {
    std::vector<std::string> parts;
    parts.reserve(field.size());
    for (const auto& item : field) parts.push_back(text_of(item));
    return "[" + join(parts, ",") + "]";
  } else {
    return fmt::format("{}", field);
  }
}

template <class T>
void visit_dims(T& field, const std::function<void(Dim&)>& visit) {
  if constexpr (std::is_same_v<T, Dim>) {
    visit(field);
  } else if constexpr (kIsList<T>) {
    for (auto& item : field) visit_dims(item, visit);
  } else if constexpr (std::is_same_v<T, Type>) {
    visit_dims(field.shape, visit);
  } else if constexpr (std::is_same_v<T, Range> || std::is_same_v<T, Window>) {
    std::apply([&](auto&... parts) { (visit_dims(parts, visit), ...); }, fields_of(field));
  }
}

template <class T>
constexpr bool kHasOneOutput = std::is_same_v<decltype(std::declval<T>().infer(Types{})), Type>;

template <class T>
const T& as(const void* op) {
  return *static_cast<const T*>(op);
}

template <class T>
Types infer(const void* op, const Types& inputs) {
  return Types{as<T>(op).infer(inputs)};
}

template <class T>
Tensors run(const void* op, const Tensors& inputs, const Types& outputs) {
  if constexpr (kHasOneOutput<T>) {
    return {as<T>(op).run(inputs, outputs[0])};
  } else {
    return as<T>(op).run(inputs, outputs);
  }
}

template <class T>
std::optional<Op> permuted(const void* op, const Perm& perm, const Types& inputs) {
  if constexpr (requires { as<T>(op).permuted(perm); }) {
    return Op(as<T>(op).permuted(perm));
  } else if constexpr (requires { as<T>(op).permuted(perm, inputs); }) {
    if (const std::optional<T> result = as<T>(op).permuted(perm, inputs)) return Op(*result);
  }
  return std::nullopt;
}

template <class T>
std::string fields(const void* op) {
  return std::apply([](const auto&... each) { return join({text_of(each)...}, " "); }, fields_of(as<T>(op)));
}

}  // namespace reflection

template <class T>
constexpr OpInfo define(Traits traits) {
  using namespace reflection;
  OpInfo info{
      .traits = traits,
      .copy = [](const void* op) -> std::shared_ptr<void> { return std::make_shared<T>(as<T>(op)); },
      .infer = reflection::infer<T>,
      .run = nullptr,
      .permuted = reflection::permuted<T>,
      .equal = [](const void* a, const void* b) { return fields_of(as<T>(a)) == fields_of(as<T>(b)); },
      .fields = reflection::fields<T>,
      .visit_dims =
          [](void* op, const std::function<void(Dim&)>& visit) {
            std::apply([&](auto&... each) { (reflection::visit_dims(each, visit), ...); },
                       fields_of(*static_cast<T*>(op)));
          },
  };
  if constexpr (requires { &T::run; }) info.run = reflection::run<T>;
  return info;
}

}  // namespace opfit
