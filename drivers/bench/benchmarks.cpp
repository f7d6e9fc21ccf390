#include "drivers/bench/benchmarks.hpp"

#include <algorithm>
#include <vector>

#include "drivers/bench/cells.hpp"
#include "drivers/bench/sequence.hpp"
#include "kernels/basis.hpp"
#include "kernels/dense_product.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/linear_solver.hpp"
#include "solver/matrix/intake.hpp"

namespace krylith::bench {
namespace {

Array<double> random_array(const Device& device, std::size_t size) {
    Array<double> array(device, size);
    fill_random<double>(device, array, 0, 1);
    return array;
}

Measurement copy_memory(const Setting& setting) {
    const Device& device = setting.device;
    const std::size_t far_past_cache = device.is_gpu() ? std::size_t{1} << 30 : std::size_t{1} << 27;
    const Array<double> from =
        random_array(device, std::min(far_past_cache, device.bytes_available() / 8) / sizeof(double));
    Array<double> to(device, from.size());
    return time_kernel(setting, [&] { copy(device, from, to); });
}

Measurement multiply_dense(const Setting& setting) {
    const Device& device = setting.device;
    const int order = (device.is_gpu() ? 48 : 5) * dense_tile;
    const Array<double> A = random_array(device, std::size_t(order) * order),
                        B = random_array(device, A.size());
    Array<double> C(device, A.size());
    Measurement product =
        time_kernel(setting, [&] { dense_product(device, order, A.data(), B.data(), C.data()); });
    product.work = {setting.comm.sum(3.0 * sizeof(double) * order * order),
                    setting.comm.sum(2.0 * order * order * order)};
    return product;
}

// The kernel alone: the halo is at hand, and its exchange has its own benchmark.
std::optional<Measurement> multiply_sparse(const Setting& setting, ProductKernel kernel) {
    const Device& device = setting.device;
    if (kernel == ProductKernel::cusparse && !device.is_gpu()) return {};
    const DistributedMatrix<double> A = matrix_of(setting);
    SparseProduct<double> product(device, A.local(), A.columns().count(), A.halo().size(), kernel);
    product.pack();
    const Array<double> x = random_array(device, A.columns().count()),
                        halo = random_array(device, A.halo().size());
    Array<double> y(device, A.rows().count());
    return time_kernel(setting, [&] {
        product.interior({x.data(), y.data()});
        product.boundary({x.data(), y.data()}, halo.data());
    });
}

std::optional<Measurement> exchange_halo(const Setting& setting) {
    if (setting.comm.size() == 1) return {};
    DistributedMatrix<double> A = matrix_of(setting);
    const Array<double> x = random_array(setting.device, A.columns().count());
    Measurement exchange = time_kernel(setting, [&] { A.with_halo(x); });
    exchange.work = {setting.comm.sum(1.0 * sizeof(double) * A.halo().size()), 0};
    return exchange;
}

// A step in the middle of a cycle.
template <class Kernel>
Measurement on_basis(const Setting& setting, const Kernel& kernel) {
    const Device& device = setting.device;
    const int j = setting.request.options.restart / 2;
    Basis<double> basis(device, setting.system->A.rows(), j + 2);
    for (int i = 0; i < j + 2; ++i) fill_random(device, basis[i], 0, i);
    std::vector<double> numbers(2 * std::size_t(j + 2), 1e-3);
    numbers[2 * std::size_t(j)] = numbers[2 * std::size_t(j + 1)] = 0.9;  // w and u stay bounded
    Array<double> on_device = to_device(device, numbers);
    const Array<int> go_on = zeros<int>(device, 1);
    return time_kernel(setting, [&] { kernel(basis, j, on_device.data(), go_on.data()); });
}

Measurement dot(const Setting& setting) {
    return on_basis(setting,
                    [](Basis<double>& basis, int j, double* sums, const int*) { basis.dots(j, sums); });
}

Measurement update(const Setting& setting) {
    return on_basis(setting, [](Basis<double>& basis, int j, const double* coefficients, const int* stop) {
        basis.update(j, coefficients, stop);
    });
}

// The clock starts with A and b on the device and stops with x there. Each run makes a new solver.
Measurement solve_with(const Setting& setting, const Settings& options) {
    const Device& device = setting.device;
    return best_of(setting, [&] {
        device.reset_peak();
        DeviceRows A = upload(device, setting.system->A);
        const Array<double> b = to_device(device, setting.system->b->values);
        Array<double> x = zeros<double>(device, b.size());
        Result result;
        std::optional<LinearSolver> solver;
        Measurement run = timed(setting, [&] {
            solver.emplace(setting.comm, device, std::move(A), options);
            result = solver->solve_on_device(b, x);
        });
        result.setup_seconds = setting.comm.max(result.setup_seconds);
        result.solve_seconds = run.seconds - result.setup_seconds;
        run.solve = std::move(result);
        run.peak_bytes = setting.comm.max(device.peak_bytes());
        return run;
    });
}

Measurement fixed(const Setting& setting) {
    Settings options = setting.request.options;
    options.preconditioner = "none";
    if (options.method == Method::automatic) options.method = Method::gmres;
    options.rtol = options.atol = 0;
    options.max_iters = 300;
    return solve_with(setting, options);
}

Measurement solve(const Setting& setting) { return solve_with(setting, stopping_on_residual(setting)); }

Measurement iterate(const Setting& setting) {
    LinearSolver solver(setting.comm, setting.device, upload(setting.device, setting.system->A),
                        stopping_on_residual(setting));
    const Array<double> b = to_device(setting.device, setting.system->b->values);
    return best_of(setting, [&] {
        Array<double> x = zeros<double>(setting.device, b.size());
        return timed(setting, [&] { solver.solve_on_device(b, x); });
    });
}

Measurement refresh(const Setting& setting) {
    LinearSolver solver(setting.comm, setting.device, upload(setting.device, setting.system->A),
                        setting.request.options);
    const Array<double> values = to_device(setting.device, setting.system->A.value);
    return best_of(setting, [&] { return timed(setting, [&] { solver.update_values_on_device(values); }); });
}

}  // namespace

DistributedMatrix<double> matrix_of(const Setting& setting) {
    return take_in(setting.comm, setting.device, upload(setting.device, setting.system->A)).matrix;
}

Settings stopping_on_residual(const Setting& setting) {
    Settings options = setting.request.options;
    options.backward_tol = options.backward_tol.value_or(0);
    return options;
}

std::span<const Benchmark> benchmarks() {
    static const std::vector<Benchmark> all{
        {"copy", "memory copy: the bandwidth ceiling", false, copy_memory},
        {"dense", "dense matrix product: the arithmetic ceiling", false, multiply_dense},
        {"matvec", "sparse product, by the kernel that a solve uses", true,
         [](const Setting& setting) { return multiply_sparse(setting, ProductKernel::fastest); }},
        {"matvec-cusparse", "sparse product, cuSPARSE's; on a GPU", true,
         [](const Setting& setting) { return multiply_sparse(setting, ProductKernel::cusparse); }},
        {"dot", "fused multi-vector dot, in the middle of a cycle", true, dot},
        {"update", "fused vector update, in the middle of a cycle", true, update},
        {"halo", "one halo exchange; on several ranks", true, exchange_halo},
        {"fixed", "300 iterations with no preconditioner", true, fixed},
        {"solve", "set-up and solve, to --rtol 1e-8 --backward-tol 0", true, solve},
        {"iterate", "that solve without its set-up", true, iterate},
        {"refresh", "set-up again, for new values on the same pattern", true, refresh},
        {"first", "a new solver's set-up and solve, from the host's arrays and back", true, first_solve},
        {"step", "then new values from the host, a refresh, and a solve", true, next_step},
        {"sequence", "a later step of a Newton sequence: new values, and a solve", true, newton_sequence},
        {"repeat", "a further solve with the same matrix, with default tolerances", true, repeated_solve},
        {"columns", "a further solve with 8 right-hand sides, with default tolerances", true,
         repeated_columns},
        {"transposed", "a further solve with the transpose, with default tolerances", true,
         repeated_transposed},
        {"cells",
         "new values and a checked solve for many small systems, dense and sparse, beside cuBLAS on a GPU",
         false,
         {},
         cell_cases,
         solve_cells_of},
    };
    return all;
}

}  // namespace krylith::bench
