#pragma once

#include <exception>
#include <functional>

#include "solver/comm/communicator.hpp"
#include "solver/stopwatch.hpp"

// Showing and stopping the long work that is not the iteration: matching, factorising, estimating the error.
namespace krylith {

// Called with the name of the stage when one begins, and some ten times a second within it. False, on any
// rank, stops the work on all.
using StageMonitor = std::function<bool(const char* stage)>;

inline constexpr const char* long_factorisation = "factorising for lu, which may take minutes";

// While it lives, the stages that this thread runs report to the monitor, which may be empty.
class StageWatch {
public:
    // One that `announces` tells the user of long_factorisation.
    explicit StageWatch(const StageMonitor& monitor, bool announces = false);
    ~StageWatch();
    StageWatch(const StageWatch&) = delete;
    StageWatch& operator=(const StageWatch&) = delete;

    // Throws what the monitor threw, if anything.
    void require_monitor_ran() const;

private:
    friend bool may_go_on(const char* stage);
    friend bool announces_long_stages();
    friend bool stages_were_stopped(const Communicator& comm);

    const StageMonitor& monitor_;
    bool announces_;
    StageWatch* outer_;  // a callback may run a solver of its own
    const char* stage_ = nullptr;
    Stopwatch since_asked_;
    bool stop_ = false;
    std::exception_ptr failure_;
};

bool announces_long_stages();
// False once this rank's monitor has asked to stop. Throws nothing, so it may be called within a cycle.
bool may_go_on(const char* stage);
// Whether any rank's has. Collective.
bool stages_were_stopped(const Communicator& comm);

// Runs `work`, which communicates with no other rank, and waits for the others to finish theirs. If a monitor
// asks to stop, even on a rank that only waits, all throw an Error. Collective.
void run_stage(const Communicator& comm, const char* stage, const std::function<void()>& work = {});

// Long loops call this with the number of entries that they have just gone through. Within run_stage, it
// throws if the stage is to stop.
void interruption_point(double entries);

// For a call into another library, which has no such points, on a matrix with that many entries. A long one
// runs in a thread, which an interruption leaves to end by itself. So `call` must own all that it uses.
void run_library_call(double entries, std::function<void()> call);

}  // namespace krylith
