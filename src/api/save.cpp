#include "api/save.h"

#include "compile/port_edits.h"
#include "formats/formats.h"
#include "scaling/metadata.h"

namespace opfit {

Path save(Compiled& compiled, const Request& request, StagedFiles& files) {
  ModelEdit edit = port_edits(compiled);
  add_scaling_by_config(request.flags.model, edit);
  carry_metadata(compiled.model, request.target.format, edit);
  exporter_of(request.target.format).write(compiled.model, files);
  return files.close();
}

}  // namespace opfit
