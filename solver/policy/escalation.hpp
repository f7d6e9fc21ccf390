#pragma once

#include <string>
#include <vector>

#include <krylith/result.hpp>

#include "solver/core/registry.hpp"
#include "solver/policy/choices.hpp"

namespace krylith {

// When to move on: a place in the list of choices, and the record of those before it. It builds nothing.
class Escalation {
public:
    Escalation() = default;
    Escalation(std::vector<Choice> choices, bool is_automatic);

    // The one in use or to be built; null if none is left.
    const Choice* current() const { return place_ < choices_.size() ? &choices_[place_] : nullptr; }
    bool has_stronger() const;
    // Whether an error in building the current one only rules that one out. An iterate is worth more than the
    // error.
    bool tolerates_error() const { return has_iterated_ || current()->may_run_out_of_memory; }

    // How building the current one went. With a flaw, the next becomes current.
    void note_built(const std::string& flaw, const Singularity& singularity = {});
    // The current one spent that many iterations in vain, and the next becomes current.
    void note_stalled(int iterations);
    // CG did so, and the current one goes on under GMRES.
    void note_cg_stalled(int iterations);
    // The one in use goes on with new values, for which nothing has been tried.
    void note_new_values() { record_.clear(); }
    // Takes the choices for new values. False if they have another in the current one's place.
    bool replan(std::vector<Choice> choices);

    const Singularity& singularity() const { return singularity_; }
    bool passed_over_exact() const { return is_automatic_ && !has_built_exact_; }
    // Why nothing could be built, if none is left.
    std::string flaw() const;
    // Fills in the preconditioner's name, and what was tried and why.
    void describe(bool is_built, Result& result) const;

private:
    void move_on();

    std::vector<Choice> choices_;
    bool is_automatic_ = false;
    std::size_t place_ = 0;
    std::string last_method_ = "none";
    std::string record_;  // a clause for each choice that was left, each ending in "; "
    Singularity singularity_;
    bool has_iterated_ = false, has_built_exact_ = false;
};

}  // namespace krylith
