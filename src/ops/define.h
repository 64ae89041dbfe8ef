#pragma once

#include <boost/pfr/core.hpp>
#include <tuple>

#include "ops/movement.h"
#include "ops/spatial.h"
#include "support/error.h"

// Builds an op's OpInfo from its methods. Comparing, printing and substituting sizes go through its fields, which
// Boost.PFR lists. Include this only where ops are defined:
//   const OpInfo Slice::info = define<Slice>({.name = "Slice", .category = OpCategory::movement});
namespace opfit {
namespace op_hooks {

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
    std::apply([&](auto&... parts) { (visit_dims(parts, visit), ...); }, boost::pfr::structure_tie(field));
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
  if constexpr (kHasOneOutput<T>) {
    Types outputs;
    outputs.push_back(as<T>(op).infer(inputs));  // braces would copy it
    return outputs;
  } else {
    return as<T>(op).infer(inputs);
  }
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
  return std::apply([](const auto&... each) { return join({text_of(each)...}, " "); },
                    boost::pfr::structure_tie(as<T>(op)));
}

}  // namespace op_hooks

template <class T>
constexpr OpInfo define(Traits traits) {
  using namespace op_hooks;
  OpInfo info{
      .traits = traits,
      .copy = [](const void* op) -> std::shared_ptr<void> { return std::make_shared<T>(as<T>(op)); },
      .infer = op_hooks::infer<T>,
      .run = nullptr,
      .permuted = op_hooks::permuted<T>,
      .equal = [](const void* a,
                  const void* b) { return boost::pfr::structure_tie(as<T>(a)) == boost::pfr::structure_tie(as<T>(b)); },
      .fields = op_hooks::fields<T>,
      .visit_dims =
          [](void* op, const std::function<void(Dim&)>& visit) {
            std::apply([&](auto&... each) { (op_hooks::visit_dims(each, visit), ...); },
                       boost::pfr::structure_tie(*static_cast<T*>(op)));
          },
  };
  if constexpr (requires { &T::run; }) info.run = op_hooks::run<T>;
  return info;
}

}  // namespace opfit
