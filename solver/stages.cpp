#include "solver/stages.hpp"

#include <array>
#include <chrono>
#include <future>
#include <thread>
#include <utility>

#include "solver/errors.hpp"

namespace krylith {
namespace {

constexpr double seconds_between_calls = 0.1;
constexpr double entries_between_polls = 1e6;  // a few milliseconds of work

// Ranks that are busy and ranks that wait learn each other's state in rounds that block neither.
class Rounds {
public:
    Rounds(const Communicator& comm, const char* stage) : comm_(comm), stage_(stage) {}

    // Ends the round in hand if every rank has joined it, or joins the next. False when they are over.
    bool poll(bool busy, bool failed = false) {
        const bool stop = !may_go_on(stage_) || failed;
        if (over_) return false;
        if (request_ == MPI_REQUEST_NULL) {
            any_ = {busy ? 1 : 0, stop ? 1 : 0};
            if (comm_.size() > 1)
                MPI_Iallreduce(MPI_IN_PLACE, any_.data(), 2, MPI_INT, MPI_MAX, comm_.handle(), &request_);
        }
        int ended = 1;
        if (comm_.size() > 1) MPI_Test(&request_, &ended, MPI_STATUS_IGNORE);
        over_ = ended != 0 && (any_[0] == 0 || any_[1] != 0);
        return !over_;
    }
    bool stopped() const { return any_[1] != 0; }

    double unpolled_entries = 0;

private:
    const Communicator& comm_;
    const char* stage_;
    std::array<int, 2> any_{};  // rank is busy; rank wants to stop
    MPI_Request request_ = MPI_REQUEST_NULL;
    bool over_ = false;
};

struct Stopped {};

thread_local StageWatch* watch = nullptr;
thread_local Rounds* rounds = nullptr;

}  // namespace

StageWatch::StageWatch(const StageMonitor& monitor, bool announces)
    : monitor_(monitor), announces_(announces), outer_(std::exchange(watch, this)) {}

StageWatch::~StageWatch() { watch = outer_; }

void StageWatch::require_monitor_ran() const {
    if (failure_) std::rethrow_exception(failure_);
}

bool announces_long_stages() { return watch != nullptr && watch->announces_; }

bool may_go_on(const char* stage) {
    StageWatch* const own = watch;
    if (own == nullptr || !own->monitor_) return true;
    if (own->stop_) return false;
    if (stage == own->stage_ && own->since_asked_.seconds() < seconds_between_calls) return true;
    own->stage_ = stage;
    try {
        own->stop_ = !own->monitor_(stage);
    } catch (...) {
        own->failure_ = std::current_exception();
        own->stop_ = true;
    }
    own->since_asked_ = {};
    return !own->stop_;
}

bool stages_were_stopped(const Communicator& comm) { return comm.any(watch != nullptr && watch->stop_); }

void run_stage(const Communicator& comm, const char* stage, const std::function<void()>& work) {
    comm.agree();
    Rounds these(comm, stage);
    std::exception_ptr failure;
    Rounds* const outer = std::exchange(rounds, &these);
    try {
        if (may_go_on(stage) && work) work();
    } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): the rounds know of it
    } catch (...) {
        failure = std::current_exception();
    }
    rounds = outer;
    while (these.poll(false, failure != nullptr)) continue;
    if (failure) std::rethrow_exception(failure);
    comm.agree();  // another rank's failure comes first
    if (these.stopped()) throw machine_error("stopped while {}", stage);
}

void interruption_point(double entries) {
    if (rounds == nullptr || (rounds->unpolled_entries += entries) < entries_between_polls) return;
    rounds->unpolled_entries = 0;
    if (!rounds->poll(true)) throw Stopped{};
}

void run_library_call(double entries, std::function<void()> call) {
    if (rounds == nullptr || entries < entries_between_polls) return call();
    std::packaged_task<void()> task(std::move(call));
    std::future<void> done = task.get_future();
    std::thread(std::move(task)).detach();
    while (done.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready)
        interruption_point(entries_between_polls);
    done.get();
}

}  // namespace krylith
