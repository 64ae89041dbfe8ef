#pragma once

#include <functional>

#include "support/platform/file.h"

// libFuzzer calls this with each input. Each file in targets/ defines it, and is one program.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace opfit::fuzz {

std::string_view text_of(const uint8_t* data, size_t size);

// Writes a file into the process's own temporary folder.
Path saved(const std::string& name, std::string_view contents);

// Runs `action`. A refusal or a bad-input error is a correct answer; an internal error aborts the process.
void expect_clear_answer(const std::function<void()>& action);

// Converts to one of the three formats. `contents` picks which, so that a finding is reproducible.
void convert_model(const Path& model, std::string_view contents);

// Reads `data` as --data does, for model inputs of several types.
void feed(const Path& data);

}  // namespace opfit::fuzz
