#include "drivers/cli/common.hpp"
#include "solver/comm/placement.hpp"

namespace krylith::cli {

int execute(const Context& context, const ConvertRequest& request) {
    const Communicator& comm = context.comm;
    require_different_files(comm, request.output, request.input, "the input");
    io::require_writable(comm, request.output);
    write_and_tell(context, request.output,
                   io::read_contents(comm, request.input, {request.layout, threads_for_rank(comm)}));
    return exit_success;
}

}  // namespace krylith::cli
