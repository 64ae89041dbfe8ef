#include "verify/layers/model_on_runtime.h"

#include "formats/formats.h"

namespace opfit {

Path write_subgraph(const Model& subgraph, const Path& folder, const Path& name_like) {
  const Format& format = format_of(subgraph.origin);
  StagedFiles files(folder / name_like.filename().replace_extension(format.extension));
  exporter_of(subgraph.origin).write(subgraph, files);
  files.close();
  files.commit();
  return files.destination();
}

Tensors run_subgraph(const Subgraph& subgraph, const Path& name_like, RuntimeProcess& process, const Runtime& runtime) {
  const ScratchFolder folder;
  const Tensors outputs =
      process.load(write_subgraph(subgraph.model, folder.path(), name_like), runtime)->run(subgraph.inputs);
  require(outputs.size() == subgraph.model.graph.outputs().size(), "{} gives {} outputs, but the file has {}",
          runtime.name, outputs.size(), subgraph.model.graph.outputs().size());
  return outputs;
}

Feed ModelOnRuntime::compute(const Values& wanted, const Feed& feed) const {
  Feed results;
  Values outputs;
  for (const Value x : wanted) {
    if (!results.emplace(x, Tensor()).second) continue;
    if (x.producer()) {
      outputs.push_back(x);
    } else {
      results[x] = x.is_constant() ? x.constant() : model.inputs().at(x);
    }
  }
  if (outputs.empty()) return results;
  const Tensors tensors = run_subgraph(model.subgraph(outputs, feed), model.path(), process, runtime);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Type type = model.type(outputs[i]);
    const bool is_as_known = type.dtype == tensors[i].dtype() && !type.quantization.is_per_axis();
    results[outputs[i]] = tensors[i].with_quantization(is_as_known ? type.quantization : Quantization());
  }
  return results;
}

void in_parts_that_run(const Values& tensors, const std::function<void(const Values&)>& work) {
  constexpr int kMostFailures = 16;
  int failures = 0;
  for (std::vector<Values> open{tensors}; !open.empty();) {
    const Values part = std::move(open.back());
    open.pop_back();
    try {
      work(part);
    } catch (const Hang&) {
      throw;
    } catch (const Refusal&) {
      if (part.size() < 2 || ++failures > kMostFailures) continue;
      const auto middle = part.begin() + std::ssize(part) / 2;
      open.emplace_back(middle, part.end());
      open.emplace_back(part.begin(), middle);
    }
  }
}

}  // namespace opfit
