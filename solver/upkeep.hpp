#pragma once

#include <optional>

#include <krylith/options.hpp>

namespace krylith {

// Decides what to keep when the values change. It counts in iterations, from figures that are the same on
// every rank: something old is made again once the iterations lost to it have cost as much as that would.
class Upkeep {
public:
    // After an analysis, with what a refresh would cost.
    void analysed(double refresh_cost);
    void refreshed();
    // A run of cycles with what `reused` says, which reduced the residual by `digits` powers of ten.
    void observe(Reuse reused, int iterations, double digits);

    // For the next values.
    Reuse advise();
    // The iterations after which a solve that must gain `digits` is better off without what it `reused`.
    std::optional<int> allowance(Reuse reused, double digits) const;

private:
    class Ledger {
    public:
        explicit Ledger(double cost = 0) : cost_(cost) {}

        void note_new(int iterations, double digits);
        void note_old(int iterations, double digits);
        bool has_rate() const { return digits_ > 0; }
        double expected(double digits) const;
        double cost() const { return cost_; }
        bool is_overdue() const { return lost_ > cost_; }

    private:
        double cost_;
        double iterations_ = 0, digits_ = 0;  // while it was new
        double lost_ = 0;
    };

    Ledger analysis_, numbers_;
    int updates_kept_ = 0;
    // Where keeping does not outlast one update, it is tried ever more rarely.
    int pause_ = 0, pause_left_ = 0;
};

}  // namespace krylith
