#pragma once

#include "target/facts.h"

// Facts about axes, windows and filters. The format's op schema says which axis and which attribute is which.
namespace opfit {

const std::vector<Fact>& size_facts();       // of a tensor: batch, height, width, depth and so on
const std::vector<Fact>& reduction_facts();  // of a layer
const std::vector<Fact>& spatial_facts();    // of a layer

// The kernel, stride and dilation of a convolution or a pool. An attribute of the same name takes precedence.
const std::vector<Fact>& window_facts();

}  // namespace opfit
