#include "runtime/arrays.h"

#include "support/error.h"

namespace opfit {

Tensor view_of(const Array& array, std::shared_ptr<const void> owner) {
  const std::string label = array.name.empty() ? "an array" : fmt::format("the array \"{}\"", array.name);
  const std::optional<DType> dtype = dtype_named(array.type);
  if (!dtype || !is_computable(*dtype)) {
    bad_input("{} has the type \"{}\", not that of booleans, integers or floats", label, array.type);
  }
  try {
    if (*dtype != DType::boolean) return Tensor::view(*dtype, array.shape, array.bytes, std::move(owner));
    return Tensor::view(DType::uint8, array.shape, array.bytes, nullptr).cast(*dtype);  // any byte but 0 is true
  } catch (const Refusal& fault) {
    bad_input("cannot read {}: {}", label, fault.what());
  }
}

Tensor to_tensor(Array array) {
  const auto owner = std::make_shared<const Array>(std::move(array));
  return view_of(*owner, owner);
}

Array to_array(std::string name, const Tensor& tensor) {
  const Bytes bytes = tensor.bytes();
  return {std::move(name), to_string(tensor.dtype()), tensor.shape(), {bytes.begin(), bytes.end()}};
}

MemorySources tensors_in_memory(const DataOptions& data) {
  MemorySources sources;
  for (const auto& [label, arrays] : data.arrays) {
    if (!arrays) continue;
    if (const auto* array = std::get_if<Array>(arrays.get())) {
      sources[label] = view_of(*array, arrays);
      continue;
    }
    std::vector<NamedTensors> samples;
    for (const std::vector<Array>& sample : std::get<SampleList>(*arrays)) {
      NamedTensors& tensors = samples.emplace_back();
      for (const Array& part : sample) tensors.push_back({part.name, view_of(part, arrays)});
    }
    if (samples.empty()) bad_input("{} has no samples", label);
    sources[label] = std::move(samples);
  }
  return sources;
}

}  // namespace opfit
