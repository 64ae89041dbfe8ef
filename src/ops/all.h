#pragma once

#include "ops/control.h"
#include "ops/detection.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/quantization.h"
#include "ops/reduction.h"
#include "ops/sizes.h"
#include "ops/spatial.h"
