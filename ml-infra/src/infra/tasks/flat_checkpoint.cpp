#include "infra/tasks/flat_checkpoint.hpp"

#include <utility>
#include <vector>

#include <ml/base/market/execution/actions.hpp>
#include <ml/base/policy/detail/head.hpp>
#include <ml/base/storage/members.hpp>

namespace ml {
namespace {

constexpr const char* kFlattenedKey = "flattened";

Policy flat_policy(Policy policy) {
  PolicyHead& head = policy.head;
  std::vector<float> bias(head.exposure ? 2 : action_rows(head));
  if (head.exposure) {
    head.exposure = ExposureRule();
  } else {
    head = {.branches = head.branches, .dueling = false, .joint = head.joint};
    bias.at(bias.size() == kActions ? FactoredAction().index()
                                    : static_cast<int>(Exposure::kFlat)) = 1;
  }
  policy.stages.back() = {{.inputs = 1, .weight = std::vector<float>(bias.size()), .bias = bias}};
  return policy;
}

}  // namespace

Result<Checkpoint> flattened(const Checkpoint& policies) {
  ML_ASSIGN_OR_RETURN(std::vector<Checkpoint> members, members_of(policies));
  for (Checkpoint& member : members) {
    ML_ASSIGN_OR_RETURN(const Policy policy, policy_in(member));
    Checkpoint flat = to_checkpoint(flat_policy(policy));
    flat.metadata.merge(member.metadata);
    flat.metadata[kFlattenedKey] = "true";
    member = std::move(flat);
  }
  return join_members(members);
}

bool is_flattened(const Checkpoint& checkpoint) {
  return checkpoint.metadata.contains(kFlattenedKey);
}

}  // namespace ml
