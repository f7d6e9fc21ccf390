#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "solver/attempt.hpp"

namespace krylith {

// The policy's choices, built one at a time. A solver that has climbed stays up for its later solves.
// Every call that builds is collective.
class Ladder {
public:
    Ladder(CheckedMatrix& A, const Options& options);

    // The attempt in use, built if need be; null if none can be.
    Attempt* current();
    Attempt* built() const { return attempt_.get(); }
    bool has_stronger() const;
    // How many more iterations the attempt in use may look like needing; empty if it is the last.
    std::optional<int> patience() const;
    // After A's values have changed: keeps of the attempt in use what it can.
    void refresh();
    // Gives up the one in use, which spent `iterations` in vain, for the next that can be built.
    Attempt* climb(int iterations);

    // Adds what was tried and found to a result whose status is known.
    void describe(Result& result) const;
    // The time spent building since the last call.
    double take_seconds();

private:
    void plan();
    void build();

    CheckedMatrix& A_;
    const Options& options_;
    Diagonal diagonal_;
    std::vector<Choice> choices_;
    std::size_t rung_ = 0;
    std::unique_ptr<Attempt> attempt_;
    std::string story_;  // of the rungs below
    std::string deficiency_;
    Precond last_tried_ = Precond::none;
    bool stale_ = false;  // the attempt was analysed for earlier values
    double seconds_ = 0;
};

}  // namespace krylith
