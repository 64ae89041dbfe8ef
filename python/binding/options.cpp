// The API's option structs. python/opfit/keywords.py says which keyword sets which field.

#include "binding.h"
#include "opfit/check.h"
#include "opfit/inspect.h"
#include "opfit/run.h"
#include "opfit/session.h"

namespace opfit::binding {
namespace {

void hold_array(DataOptions& data, const std::string& label, nb::handle array) {
  data.arrays[label] = std::make_shared<DataInMemory>(from_numpy({}, array));
}

// Copies each sample as it comes, since a generator may reuse its arrays.
void hold_samples(DataOptions& data, const std::string& label, const nb::iterable& samples) {
  SampleList list;
  for (const nb::handle sample : samples) list.push_back(from_numpy(sample));
  data.arrays[label] = std::make_shared<DataInMemory>(std::move(list));
}

void set_score(CalibrationOptions& calibration, nb::object function) {
  calibration.score = [score = share(std::move(function))](const std::string& path) {
    double value = 0;
    call_back([&] { value = nb::cast<double>((*score)(path)); });
    return value;
  };
}

}  // namespace

void bind_options(nb::module_& module) {
  nb::class_<HostOptions>(module, "HostOptions")
      .def_rw("via", &HostOptions::via)
      .def_rw("timeout", &HostOptions::timeout);
  nb::class_<DataOptions>(module, "DataOptions")
      .def_rw("sources", &DataOptions::sources)
      .def_rw("prepare", &DataOptions::prepare)
      .def_rw("tokenizer", &DataOptions::tokenizer)
      .def_rw("encoder", &DataOptions::encoder)
      .def("hold_array", hold_array)
      .def("hold_samples", hold_samples);
  nb::class_<VerifyOptions>(module, "VerifyOptions")
      .def_rw("on", &VerifyOptions::on)
      .def_rw("against", &VerifyOptions::against)
      .def_rw("data", &VerifyOptions::data)
      .def_rw("samples", &VerifyOptions::samples)
      .def_rw("tolerance", &VerifyOptions::tolerance)
      .def_rw("host", &VerifyOptions::host)
      .def_rw("every_layer", &VerifyOptions::every_layer);
  nb::class_<EditOptions>(module, "EditOptions")
      .def_rw("signature", &EditOptions::signature)
      .def_rw("start_at", &EditOptions::start_at)
      .def_rw("stop_at", &EditOptions::stop_at)
      .def_rw("shapes", &EditOptions::shapes)
      .def_rw("batch", &EditOptions::batch)
      .def_rw("loader", &EditOptions::loader)
      .def_rw("frozen", &EditOptions::frozen)
      .def_rw("means", &EditOptions::means)
      .def_rw("scales", &EditOptions::scales)
      .def_rw("reverse_channels", &EditOptions::reverse_channels)
      .def_rw("layouts", &EditOptions::layouts)
      .def_rw("channels_last", &EditOptions::channels_last)
      .def_rw("kv_cache", &EditOptions::kv_cache)
      .def_rw("prefill", &EditOptions::prefill)
      .def_rw("io_type", &EditOptions::io_type);
  nb::class_<CalibrationOptions>(module, "CalibrationOptions")
      .def_rw("sources", &CalibrationOptions::sources)
      .def_rw("samples", &CalibrationOptions::samples)
      .def_rw("cache", &CalibrationOptions::cache)
      .def_rw("keep_float", &CalibrationOptions::keep_float)
      .def_rw("split_outputs", &CalibrationOptions::split_outputs)
      .def_rw("plain", &CalibrationOptions::plain)
      .def_rw("max_drop", &CalibrationOptions::max_drop)
      .def_rw("score_command", &CalibrationOptions::score_command)
      .def("set_score", set_score);
  nb::class_<ConvertOptions>(module, "ConvertOptions")
      .def(nb::init<>())
      .def_rw("model", &ConvertOptions::model)
      .def_rw("output", &ConvertOptions::output)
      .def_rw("target", &ConvertOptions::target)
      .def_rw("edit", &ConvertOptions::edit)
      .def_rw("quantize", &ConvertOptions::quantize)
      .def_rw("calibration", &ConvertOptions::calibration)
      .def_rw("memory_limit", &ConvertOptions::memory_limit)
      .def_rw("approximate", &ConvertOptions::approximate)
      .def_rw("avoid", &ConvertOptions::avoid)
      .def_rw("tail", &ConvertOptions::tail)
      .def_rw("opset", &ConvertOptions::opset)
      .def_rw("chip", &ConvertOptions::chip)
      .def_rw("device_file", &ConvertOptions::device_file)
      .def_rw("no_compile", &ConvertOptions::no_compile)
      .def_rw("no_verify", &ConvertOptions::no_verify)
      .def_rw("force", &ConvertOptions::force)
      .def_rw("verify", &ConvertOptions::verify);
  nb::class_<CheckOptions>(module, "CheckOptions")
      .def(nb::init<>())
      .def_rw("model", &CheckOptions::model)
      .def_rw("target", &CheckOptions::target)
      .def_rw("edit", &CheckOptions::edit)
      .def_rw("quantize", &CheckOptions::quantize)
      .def_rw("memory_limit", &CheckOptions::memory_limit)
      .def_rw("approximate", &CheckOptions::approximate)
      .def_rw("avoid", &CheckOptions::avoid);
  nb::class_<CompareOptions>(module, "CompareOptions")
      .def(nb::init<>())
      .def_rw("reference", &CompareOptions::reference)
      .def_rw("model", &CompareOptions::model)
      .def_rw("shapes", &CompareOptions::shapes)
      .def_rw("verify", &CompareOptions::verify);
  nb::class_<InspectOptions>(module, "InspectOptions")
      .def(nb::init<>())
      .def_rw("model", &InspectOptions::model)
      .def_rw("graph", &InspectOptions::graph);
  nb::class_<RunOptions>(module, "RunOptions")
      .def(nb::init<>())
      .def_rw("model", &RunOptions::model)
      .def_rw("data", &RunOptions::data)
      .def_rw("shapes", &RunOptions::shapes)
      .def_rw("output", &RunOptions::output)
      .def_rw("runtime", &RunOptions::runtime)
      .def_rw("host", &RunOptions::host)
      .def_rw("prompt", &RunOptions::prompt)
      .def_rw("max_tokens", &RunOptions::max_tokens)
      .def_rw("threads", &RunOptions::threads);
  nb::class_<SessionOptions>(module, "SessionOptions")
      .def(nb::init<>())
      .def_rw("model", &SessionOptions::model)
      .def_rw("runtime", &SessionOptions::runtime)
      .def_rw("shapes", &SessionOptions::shapes)
      .def_rw("host", &SessionOptions::host)
      .def_rw("threads", &SessionOptions::threads);
}

}  // namespace opfit::binding
