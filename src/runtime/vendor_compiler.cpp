#include "runtime/vendor_compiler.h"

#include "support/platform/paths.h"
#include "support/platform/system.h"
#include "support/words.h"

namespace opfit {
namespace {

Strings fields_of(const std::string& record) {
  Strings fields(1);
  for (const char letter : record) {
    if (letter == '\0') {
      fields.emplace_back();
    } else {
      fields.back() += letter;
    }
  }
  return fields;
}

}  // namespace

const VendorCompiler* simulator_of(const Runtime& runtime) {
  const VendorCompiler* compiler = runtime.definition().compiler;
  return compiler && compiler->has_simulator ? compiler : nullptr;
}

Path compilers_folder() {
  const std::string chosen = environment_variable("OPFIT_COMPILERS");
  if (!chosen.empty()) return absolute_path(chosen);
  const Path data = user_data_folder();
  return data.empty() ? Path() : data / "opfit" / "compilers";
}

std::optional<Path> own_python(const std::string& compiler) {
  const Path folder = compilers_folder();
  const Path python = python_in(folder / compiler);
  std::error_code ignored;
  return !folder.empty() && std::filesystem::exists(python, ignored) ? std::optional(python) : std::nullopt;
}

void add_records(std::span<const std::string> records, Compilation& report) {
  for (const std::string& record : records) {
    const Strings fields = fields_of(record);
    const std::string& kind = fields[0];
    const int64_t number = parse_integer(fields.back()).value_or(0);
    if (kind == "npu") report.on_npu.push_back({fields.at(1), fields.at(2), fields.at(3), number});
    if (kind == "cpu") report.on_cpu.push_back({fields.at(1), fields.at(2), fields.at(3), number});
    if (kind == "parts") report.npu_parts = number;
    if (kind == "cycles") report.cycles = number;
    if (kind == "ram") report.ram_bytes = number;
    if (kind == "memory") report.memory_bytes.push_back({fields.at(1), number});
    if (kind == "note") report.notes.push_back(fields.at(1));
  }
}

}  // namespace opfit
