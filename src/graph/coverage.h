#pragma once

#include <cstdint>

namespace opfit {

// Which layers of a quantized model compute on integers. A target names the set that it has fast kernels for.
enum class Coverage : uint8_t {
  all,           // every layer that has an integer kernel
  convolutions,  // convolutions, matrix products and the cheap layers between convolutions; their results are quantized
  products,  // the inputs of convolutions and matrix products; a result is quantized only if the next layer needs it
};

}  // namespace opfit
