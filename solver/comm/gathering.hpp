#pragma once

#include <functional>
#include <optional>

#include <krylith/result.hpp>

#include "solver/comm/node_share.hpp"
#include "solver/comm/partition.hpp"
#include "solver/core/settings.hpp"

namespace krylith {

// Ranks that share a GPU would take turns on it. So one rank for each GPU, its leader, solves for the rows of
// some consecutive ranks of its node, which wait. A node with no GPU has one leader. Calls are collective.
class Gathering {
public:
    // Empty if the options or the machine do not call for it. `rows` and `entries` are this rank's.
    static std::optional<Gathering> plan(const Communicator& comm, const std::optional<NodeShare>& share,
                                         const Settings& options, GlobalIndex rows, GlobalIndex entries);

    const Communicator& everyone() const { return everyone_; }
    // Consecutive ranks on one node.
    const Communicator& neighbours() const { return neighbours_; }
    bool is_leader() const { return device_.has_value(); }
    int leader_count() const { return leader_count_; }

    // These are for a leader. Its members are numbered among the neighbours, and need not include itself.
    const Communicator& leaders() const { return leaders_; }
    const ChosenDevice& device() const { return device_.value(); }
    int first_member() const { return first_member_; }
    int end_member() const { return end_member_; }
    // The sum over its members; 0 on another rank.
    GlobalIndex sum_of_members(GlobalIndex own) const;
    // The sum over the members of this rank's leader that come before it.
    GlobalIndex sum_before_in_team(GlobalIndex own) const;
    bool is_first_in_team() const { return team_start_ == neighbours_.rank(); }

    // The leaders do the work, and the others sleep until it is done or they are summoned. An error reaches
    // all.
    void on_leaders(const std::function<void()>& work,
                    const std::function<void(int)>& when_summoned = {}) const;
    // From within such work, by all leaders together. The reason is 1 or more.
    void summon(int reason) const { next_summons(reason); }

private:
    int next_summons(int reason) const;

    Communicator everyone_, neighbours_, leaders_;
    std::optional<ChosenDevice> device_;
    int leader_count_ = 0, first_member_ = 0, end_member_ = 0, team_start_ = 0;
};

// Gives every rank the root's.
void broadcast(const Communicator& comm, std::vector<Result>& results);

}  // namespace krylith
