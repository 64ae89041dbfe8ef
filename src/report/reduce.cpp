#include "report/reduce.h"

#include "report/diagnosis.h"
#include "support/words.h"

namespace opfit {

std::string to_text(const ReduceResult& result) {
  std::vector<std::string> layers;
  for (const LayerName& layer : result.layers) layers.push_back(to_text(layer));
  return fmt::format("reduced {} to {}, in {}\n", counted(result.layers_before, "layer"), result.layers.size(),
                     counted(result.trials, "trial")) +
         row("fault", result.symptom) + rows("layers", layers) + rows("wrote", result.files) +
         rows("notes", result.notes);
}

Json to_json(const ReduceResult& result) {
  return Json::object({{"files", Json::list(result.files)},
                       {"symptom", result.symptom},
                       {"layers_before", result.layers_before},
                       {"layers", Json::list(result.layers)},
                       {"trials", result.trials},
                       {"notes", Json::list(result.notes)}});
}

}  // namespace opfit
