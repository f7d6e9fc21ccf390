#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/device.hpp"

namespace krylith {

enum class Phase { other, matvec, preconditioner, orthogonalisation, halo, reduction };
inline constexpr std::array phase_names{"other", "matvec",   "preconditioner", "orthogonalisation",
                                        "halo",  "reduction"};

// One rank's cycles. Halo time is the part that overlapping did not hide, and counts in no other phase.
struct Spending {
    std::array<double, phase_names.size()> seconds{};
    std::int64_t exchanges = 0, messages = 0, bytes = 0;  // of halos, as sent
    std::int64_t reductions = 0;
};

// Splits the time of a device's queue among phases, while it is running.
class Profile {
public:
    // A profile that is not enabled costs nothing.
    void enable(const Device& device);
    void start();
    void stop();

    bool is_running() const { return running_; }
    // Returns the phase that was left.
    Phase enter(Phase phase);

    Spending spent;

private:
    void add_up();

    std::vector<Marker> markers_;
    std::vector<Phase> phases_;  // that began at the markers placed so far
    bool running_ = false;
};

}  // namespace krylith
