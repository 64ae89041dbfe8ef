#include "advice/plain_conversion.h"

#include "advice/share.h"
#include "compile/avoid.h"

namespace opfit {

void PlainConversion::add_target(const Profile& target, const CompileOptions& asked) {
  options_ = {.model_name = asked.model_name, .edits = asked.edits, .opset = target.opset};
  judges_.push_back({with_avoided_ops(target, asked.avoid), asked.memory_limit});
}

const PlainConversion::Judgement& PlainConversion::judgement_for(const Question& question) {
  const std::lock_guard lock(mutex_);
  if (judgements_.empty()) {
    const Dialect format = question.target.format;
    DryRun run = unjudged_dry_run({question.source, plain_profile(format), question.command_for}, options_);
    const Workload workload = run.compiled ? workload_of(run.compiled->model, format) : Workload();
    std::map<std::string, Judgement> all;
    for (const auto& [target, memory_limit] : judges_) {
      Judgement& judgement = all[target.name] = {run.partition};
      if (!run.compiled) continue;
      judgement.partition = partition_within(memory_limit, target, *run.compiled);
      judgement.share = share_of(target, run.compiled->model, judgement.partition, workload);
    }
    judgements_ = std::move(all);
  }
  return judgements_.at(question.target.name);
}

}  // namespace opfit
