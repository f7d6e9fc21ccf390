#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "solver/attempt.hpp"
#include "solver/upkeep.hpp"

namespace krylith {

// The policy's choices, built one at a time. A solver that has climbed stays up until it analyses afresh.
// What was made for earlier values counts as a rung below the same thing made anew. Every call that builds
// is collective.
class Ladder {
public:
    Ladder(CheckedMatrix& A, const Options& options, const Callbacks& callbacks)
        : A_(A), options_(options), callbacks_(callbacks) {}

    // The attempt in use, built if need be; null if none can be.
    Attempt* current();
    Attempt* built() const { return attempt_.get(); }
    // Forgets the analysis.
    void reset() { attempt_.reset(); }
    // After A's values have changed.
    void update(Reuse reuse);

    // How long the attempt in use may go on, in a solve that must gain `digits`.
    Leash leash(double digits) const;
    // Takes note of how it did, and says whether to climb.
    bool should_climb(const Stopping& stopping);
    // Gives up the one in use, which spent `iterations` in vain, for the next that can be built.
    Attempt* climb(int iterations);

    bool has_stronger() const;
    Reuse reused() const { return reused_; }
    // Whether it has analysed or pivoted anew since the last call, which is a sign that A has changed much.
    bool take_upheaval() { return std::exchange(upheaval_, false); }
    // What this analysis has shown: that matching or exact factors found the matrix singular, and why if that
    // is structural; that LU cost too much to try; and why nothing could be built, if nothing could.
    bool found_singular() const { return found_singular_; }
    const std::string& deficiency() const { return deficiency_; }
    bool passed_over_lu() const { return options_.precond == Precond::automatic && !tried_lu_; }
    std::string flaw() const { return attempt_ || story_.empty() ? "" : story_.substr(0, story_.size() - 2); }
    // Adds what was tried.
    void describe(Result& result) const;
    // The time spent building since the last call.
    double take_seconds();

private:
    void plan();
    void build();
    bool refresh();

    CheckedMatrix& A_;
    const Options& options_;
    const Callbacks& callbacks_;
    Diagonal diagonal_;
    std::vector<Choice> choices_;
    std::size_t rung_ = 0;
    std::unique_ptr<Attempt> attempt_;
    std::string story_;  // of the rungs below
    std::string deficiency_;
    bool found_singular_ = false, tried_lu_ = false, upheaval_ = false;
    Precond last_tried_ = Precond::none;
    Upkeep upkeep_;
    Reuse reused_ = Reuse::nothing;  // of what was made for earlier values
    bool told_to_keep_ = false;
    bool failed_ = false;  // in the latest solve
    double seconds_ = 0;
};

}  // namespace krylith
