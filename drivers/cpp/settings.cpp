#include "drivers/cpp/settings.hpp"

#include <cmath>
#include <cstdlib>

#include "solver/option_table.hpp"

namespace krylith {

Communicator communicator_for(MPI_Comm comm) {
    if (comm == MPI_COMM_NULL) return {};
    if (!mpi_is_running())
        throw input_error(
            "comm is given, but MPI is not running; make a krylith::Environment or call MPI_Init first");
    return Communicator(comm);
}

// The root's, since mpirun passes it to other nodes only if told to.
std::string environment_options(const Communicator& comm) {
    const char* value = std::getenv("KRYLITH_OPTIONS");
    std::string text = value != nullptr ? value : "";
    comm.broadcast(text);
    return text;
}

Settings in_force(const Communicator& comm, Settings options, const std::string& from_environment) {
    try {
        const Transpose of_program = options.transpose;
        set_options(options, from_environment);
        if (options.transpose != of_program)
            throw input_error(
                "transpose changes the system and not the method, so only the program may set it");
    } catch (const Error& error) {
        throw input_error("KRYLITH_OPTIONS: {}", error.what());
    }
    check_options(options);
    if (comm.size() > 1) require_same(comm, options_text(options), "options");
    return options;
}

ChosenDevice device_for(const Communicator& comm, const Layout& layout, const Options& options,
                        Demand demand) {
    require_same(comm, layout.on_gpu, "on_gpu");
    if (!layout.on_gpu) return choose_device(comm, options, demand);
    if (options.device == DeviceKind::cpu)
        throw input_error("the option device is cpu, but the arrays are on a GPU");
    const int threads = threads_for_rank(comm);
    return {Device::gpu(Device::current_gpu(), threads)};
}

void require_tolerance(const Communicator& comm, std::optional<double> tolerance, const char* name) {
    if (tolerance && !(*tolerance >= 0 && std::isfinite(*tolerance)))
        throw input_error("{} takes a number of 0 or more, not {}", name, *tolerance);
    if (comm.size() > 1) require_same(comm, tolerance ? fmt::format("{}", *tolerance) : "none", name);
}

}  // namespace krylith
