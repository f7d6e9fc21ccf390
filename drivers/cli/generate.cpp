#include "drivers/cli/common.hpp"
#include "drivers/problems/problems.hpp"
#include "solver/comm/placement.hpp"

namespace krylith::cli {

int execute(const Context& context, const GenerateRequest& request) {
    const Communicator& comm = context.comm;
    io::require_writable(comm, request.output);
    System system = generate_problem(comm, request.problem, threads_for_rank(comm));
    write_and_tell(context, request.output, {std::move(system.A), std::move(system.b)});
    return exit_success;
}

}  // namespace krylith::cli
