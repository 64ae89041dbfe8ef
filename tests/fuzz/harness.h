#pragma once

#include "support/platform/file.h"

// libFuzzer calls this with each input. Each file in targets/ defines it, and is one program.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace opfit::fuzz {

std::string_view text_of(const uint8_t* data, size_t size);

// Writes a file into the process's own temporary folder.
Path saved(const std::string& name, std::string_view contents);

// A refusal and a complaint about the input are right answers. An internal error ends the process.
void expect_clear_answer(const std::function<void()>& action);

// To one of the three formats. The contents choose which, so that a finding repeats.
void convert_model(const Path& model, std::string_view contents);

// As --data does, for inputs of several types.
void feed(const Path& data);

}  // namespace opfit::fuzz
