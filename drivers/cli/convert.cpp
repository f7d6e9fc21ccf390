#include "drivers/cli/common.hpp"
#include "drivers/cli/outputs.hpp"
#include "solver/comm/placement.hpp"

namespace krylith::cli {

int execute(const Context& context, const ConvertRequest& request) {
    const Communicator& comm = context.comm;
    check_outputs(comm, request);
    write_and_tell(context, request.output,
                   io::read_contents(comm, request.input, {request.layout, threads_for_rank(comm)}));
    return exit_success;
}

}  // namespace krylith::cli
