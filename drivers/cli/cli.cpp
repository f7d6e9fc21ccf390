#include "drivers/cli/cli.hpp"

#include <algorithm>

#include "drivers/cli/common.hpp"
#include "solver/errors.hpp"

namespace krylith::cli {

int execute(const Context& context, const TextRequest& request) {
    context.out << request.text;
    return exit_success;
}

int execute(const Context& context, const bench::Request& request) {
    bench::run(context.comm, request, context.out);
    return exit_success;
}

bool needs_threaded_mpi(std::span<const std::string> args) {
    return std::ranges::any_of(args,
                               [](const std::string& arg) { return arg.starts_with("--ranks-per-job"); });
}

int run(const Communicator& comm, std::span<const std::string> args, std::ostream& out, std::ostream& err) {
    std::ostream silent(nullptr);
    const Context context{comm, comm.is_root() ? out : silent, comm.is_root() ? err : silent};
    const auto fail = [&](const std::exception& error, int status) {
        context.out.flush();
        context.err << fmt::format("krylith: {}\n", error.what()) << std::flush;
        return status;
    };
    try {
        return comm.collectively([&] {
            const int status = std::visit([&](const auto& request) { return execute(context, request); },
                                          parse_command_line(args));
            // Flushed now, since mpirun ends the other ranks as soon as one exits with a failure.
            if (comm.is_root() && !out.flush()) throw machine_error("cannot write to the standard output");
            return status;
        });
    } catch (const DeviceFault& fault) {
        return fail(fault, exit_machine_failed);
    } catch (const Error& error) {
        return fail(error, error.kind() == ErrorKind::input ? exit_bad_input : exit_machine_failed);
    }
}

}  // namespace krylith::cli
