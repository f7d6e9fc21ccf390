#include "solver/comm/trials.hpp"

#include <algorithm>
#include <list>
#include <mutex>

#include "solver/comm/mailbox.hpp"

namespace krylith {
namespace {

// Each NCCL communicator holds GPU memory.
constexpr std::size_t most_kept = 8;

class Group {
public:
    explicit Group(const Communicator& comm) { MPI_Comm_group(comm.handle(), &handle_); }
    ~Group() { MPI_Group_free(&handle_); }
    Group(const Group&) = delete;
    Group& operator=(const Group&) = delete;

    bool operator==(const Group& other) const {
        int likeness = MPI_UNEQUAL;
        MPI_Group_compare(handle_, other.handle_, &likeness);
        return likeness == MPI_IDENT;
    }

private:
    MPI_Group handle_ = MPI_GROUP_NULL;
};

struct Record {
    Record(const Communicator& comm, std::int64_t roots_number, Trial found)
        : ranks(comm), number(roots_number), trial(std::move(found)) {}

    bool is_of(const Group& group, Transport transport, int gpu) const {
        return trial.transport == transport && trial.gpu == gpu && ranks == group;
    }
    bool is_held_by_a_solver() const { return trial.nccl.use_count() > 1; }
    bool is_void() const { return trial.nccl && trial.nccl->has_failed(); }

    Group ranks;
    std::int64_t number;  // the same on all of them
    Trial trial;
};

struct Records {
    std::mutex mutex;
    std::list<Record> newest_first;
    std::int64_t made = 0;
};

// Never destroyed: by the end of MPI, or of the process, the program may have shut its GPUs down.
Records& records() {
    static Records& all = *new Records;
    return all;
}

}  // namespace

std::optional<Trial> earlier_trial(const Communicator& comm, Transport transport, int gpu) {
    const Group ranks(comm);
    const auto may_take = [&](const Record& record) {
        // Solvers on different threads would mix up their messages if they shared NCCL.
        return !mpi_is_threaded() || !record.is_held_by_a_solver() ||
               (comm.link() != nullptr && comm.link()->nccl == record.trial.nccl);
    };
    std::optional<Trial> found;
    std::int64_t number = -1;
    const auto look = [&] {
        const std::scoped_lock lock(records().mutex);
        for (const Record& record : records().newest_first)
            if ((comm.is_root() || record.number == number) && record.is_of(ranks, transport, gpu) &&
                !record.is_void() && may_take(record)) {
                found = record.trial;
                number = record.number;
                return;
            }
    };
    if (comm.is_root()) look();
    comm.broadcast(number);
    if (!comm.is_root()) look();
    return comm.any(!found) ? std::nullopt : found;
}

void remember(const Communicator& comm, const Trial& trial) {
    Records& all = records();
    std::unique_lock lock(all.mutex);
    std::int64_t number = all.made++;
    lock.unlock();
    comm.broadcast(number);
    lock.lock();
    const Group ranks(comm);
    std::size_t kept = 1;
    all.newest_first.remove_if([&](const Record& record) {
        const bool is_superseded = !record.trial.nccl && record.is_of(ranks, trial.transport, trial.gpu);
        return is_superseded || record.is_void() || (!record.is_held_by_a_solver() && ++kept > most_kept);
    });
    all.newest_first.emplace_front(comm, number, trial);
}

Communicator taking_over_nccl(const Communicator& comm, const Communicator& old) {
    return old.link()->nccl ? comm.with_link(std::make_shared<Link>(Link{Transport::nccl, old.link()->nccl}))
                            : comm;
}

void give_up_nccl(const Communicator& comm) {
    if (comm.link() != nullptr && comm.link()->nccl) return comm.link()->nccl->give_up(ended_after_fault);
    const Group ranks(comm);
    const std::scoped_lock lock(records().mutex);
    for (const Record& record : records().newest_first)
        if (record.trial.nccl && record.ranks == ranks) record.trial.nccl->give_up(ended_after_fault);
}

}  // namespace krylith
