#pragma once

#include "formats/tflite/placeholders.h"

// What tflite-micro allocates besides activations, with its reference kernels and 64-bit pointers. A 32-bit board needs
// a little less.
namespace opfit::tflite::micro {

constexpr int64_t kAlignment = 16;     // of every buffer in the arena
constexpr int64_t kTensorRecord = 24;  // TfLiteEvalTensor

struct KernelMemory {
  int64_t persistent = 0;  // from loading on, with the node's own record
  Ints scratch;            // only while the node runs
};

KernelMemory kernel_memory(const Node& node, const Placeholders& sizes);

int64_t bytes_of(Value x, const Placeholders& sizes);
int64_t full_tensor_record(Value x);  // TfLiteTensor, with its zero points

// What the interpreter keeps for any model, and for the inputs and outputs of this one.
int64_t interpreter_bytes();
int64_t port_records(const Graph& graph);

// The state that a model keeps between runs: variable tensors and resource variables.
int64_t state_bytes(const Graph& graph);

}  // namespace opfit::tflite::micro
