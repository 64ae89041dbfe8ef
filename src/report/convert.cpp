#include "report/convert.h"

#include "graph/words.h"

namespace opfit {

std::string to_text(const ConvertResult& result) {
  return fmt::format("wrote {}\n", join(result.files, " and ")) + row("ops", counts_text(result.result.ops)) +
         row("rewrites", counts_text(result.rewrites)) + rows("notes", result.notes);
}

Json to_json(const ConvertResult& result) {
  return Json::object({{"source", to_json(result.source)},
                       {"result", to_json(result.result)},
                       {"rewrites", counts_to_json(result.rewrites)},
                       {"notes", Json::list(result.notes)},
                       {"files", Json::list(result.files)}});
}

}  // namespace opfit
