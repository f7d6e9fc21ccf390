#include "drivers/cli/outputs.hpp"

#include "drivers/cli/common.hpp"
#include "drivers/cli/solve.hpp"
#include "io/output_file.hpp"
#include "solver/errors.hpp"

namespace krylith::cli {

// The solution may replace the initial guess, so that a solve can be taken further.
void check_outputs(const Communicator& comm, SolveRequest request) {
    const std::vector<FileArgument> files = files_of(request);
    for (auto output = files.begin(); output != files.end(); ++output)
        for (auto other = files.begin(); output->written && other != output; ++other)
            if (output->name != &request.output || other->name != &request.x0)
                require_different_files(comm, *output->name, *other->name, other->what);
    if (!request.output.empty()) io::require_writable(comm, request.output);
    for (const std::string& path : {request.report, request.checkpoint})
        if (!path.empty()) io::require_writable_path(comm, path);
}

void check_reference_output(const Communicator& comm, SolveRequest request) {
    if (io::path_of(request.reference) != request.reference)
        throw input_error("{}: only a whole file can be made; give the reference a file of its own",
                          request.reference);
    for (const FileArgument& file : files_of(request))
        if (file.name != &request.reference)
            require_different_files(comm, request.reference, *file.name, file.what);
    io::require_writable(comm, request.reference);
}

}  // namespace krylith::cli
