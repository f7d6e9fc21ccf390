#include <memory>

#include "drivers/batch/schedule.hpp"
#include "drivers/cli/common.hpp"
#include "drivers/cli/signal_trap.hpp"
#include "solver/errors.hpp"

namespace krylith::cli {

int execute(const Context& context, const BatchRequest& request) {
    const Communicator& comm = context.comm;
    const int ranks_per_job = request.ranks_per_job > 0 ? request.ranks_per_job : comm.size();
    if (comm.size() % ranks_per_job != 0)
        throw input_error("--ranks-per-job {0} does not divide the {1}; start a multiple of {0}",
                          ranks_per_job, counted(comm.size(), "rank"));

    const SignalTrap trap;
    const Context trapped{comm, context.out, context.err, {}, [&trap] { return trap.sprung(); }};
    const auto ledger = comm.is_root() ? std::make_unique<batch::Ledger>(context, request) : nullptr;
    if (ranks_per_job == comm.size())
        batch::run_in_turn(trapped, request, ledger.get());
    else
        batch::run_side_by_side(trapped, request, ledger.get());
    return comm.max(ledger ? ledger->close() : exit_success);
}

}  // namespace krylith::cli
