#include "solver/precond/direct/lu_memory.hpp"

#include "solver/comm/placement.hpp"
#include "solver/errors.hpp"

namespace krylith {
namespace {

const char* name_of_share(const Device& device) { return device.is_gpu() ? "gpu-bytes" : "host-bytes"; }

}  // namespace

double spare_bytes_on(const Device& device) { return 0.85 * static_cast<double>(device.bytes_available()); }

double lu_memory_bytes(const Problem<double>& problem, const Description& lu, const Device& holder) {
    if (!is_bound_by_free_memory(problem.options)) return 1e9 * problem.options.lu_memory;
    const Communicator& comm = problem.A.comm();
    double bytes = lu.number(name_of_share(holder));
    if (std::isnan(bytes) && comm.is_root()) bytes = spare_bytes_on(holder);
    comm.broadcast(bytes);
    return bytes;
}

void share_lu_memory(const Problem<double>& problem, Description& lu) {
    if (!is_bound_by_free_memory(problem.options)) return;
    const Communicator& comm = problem.A.comm();
    const Device &device = problem.A.device(), host = device.is_gpu() ? Device::cpu() : device;
    lu.parameters[name_of_share(host)] = spare_bytes_on(host) / comm.node().size();
    if (device.is_gpu())
        lu.parameters[name_of_share(device)] =
            spare_bytes_on(device) / std::max(1, place_ranks(comm)[comm.rank()].ranks_on_gpu);
    comm.agree();  // none takes any before all have looked
}

Error lu_memory_refusal(const std::string& need, const Options& options, double allowed_bytes) {
    if (is_bound_by_free_memory(options))
        return input_error(
            "{} the {} that can be spared; use --precond auto, or set --lu-memory to try anyway", need,
            readable_bytes(allowed_bytes));
    return input_error("{} the limit of {:g} GB; raise --lu-memory, or use --precond auto", need,
                       options.lu_memory);
}

}  // namespace krylith
