#include "drivers/bench/cells.hpp"

#include <algorithm>
#include <memory>

#include <dlfcn.h>
#include <krylith/batch.hpp>

#include "kernels/cells/pattern.hpp"
#include "kernels/portable/hash.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/errors.hpp"

namespace krylith::bench {
namespace {

// Seconds for cuBLAS to factorise and solve, which checks nothing. It is loaded only for this, so that the
// program does not depend on it.
std::optional<double> seconds_in_cublas(const Setting& setting, int count, int n, const Array<double>& A,
                                        const Array<double>& b) {
    void* library = dlopen("libcublas.so.13", RTLD_NOW);
    if (library == nullptr) library = dlopen("libcublas.so.12", RTLD_NOW);
    if (library == nullptr) return {};
    const auto call = [&]<class... Arguments>(const char* name, Arguments... arguments) {
        if (reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...) != 0)
            throw machine_error("{} failed", name);
    };
    const Device& device = setting.device;
    void* handle = nullptr;
    call("cublasCreate_v2", &handle);
    call("cublasSetStream_v2", handle, device.stream());

    Array<double> factors(device, A.size()), x(device, b.size());
    const auto starts = [&](Array<double>& all) {
        std::vector<double*> each(count);
        for (std::size_t k = 0; k < each.size(); ++k) each[k] = all.data() + k * (all.size() / count);
        return to_device(device, each);
    };
    const Array<double*> of_factors = starts(factors), of_x = starts(x);
    Array<int> pivots(device, b.size()), failures(device, count);
    const auto run = [&] {
        copy(device, A, factors);
        copy(device, b, x);
        return timed(setting, [&] {
            int wrong_argument = 0;
            call("cublasDgetrfBatched", handle, n, of_factors.data(), n, pivots.data(), failures.data(),
                 count);
            call("cublasDgetrsBatched", handle, 0, n, 1, of_factors.data(), n, pivots.data(), of_x.data(), n,
                 &wrong_argument, count);
        });
    };
    run();  // loads the kernels
    const double seconds = best_of(setting, run).seconds;
    call("cublasDestroy_v2", handle);
    return seconds;
}

// As in a reaction mechanism, two species meet all the others. Random pairs are added until the factors are
// a fifth full.
struct Mechanism {
    explicit Mechanism(int n) {
        std::vector<Index> given(std::size_t(n) * n, -1);
        const auto couple = [&](int i, int j) { given[i * n + j] = given[j * n + i] = 0; };
        const auto species = [&](std::uint64_t seed, int k) {
            return static_cast<int>(std::abs(random_number(seed, k)) * (n - 1));
        };
        for (int i = 0; i < n; ++i) couple(i, i), couple(i, 0), couple(i, 1);
        for (int k = 0; 5 * CellPattern(n, given).factor_entries() < n * n; ++k)
            couple(species(1, k), species(2, k));
        for (int i = 0; i < n; ++i) {
            for (int j = 0; j < n; ++j)
                if (given[i * n + j] == 0) column.push_back(j);
            row_start.push_back(static_cast<int>(column.size()));
        }
    }

    std::vector<int> row_start{0}, column;
};

}  // namespace

std::vector<std::string> cell_cases(const Device& device) {
    // The matrices, the solver's copy and the factors must fit.
    const double share =
        std::min(device.is_gpu() ? 1 : 0.02, static_cast<double>(device.bytes_available()) / 12e9);
    const std::string small = fmt::format("54:{:.0f}", 1e5 * share),
                      large = fmt::format("144:{:.0f}", 2e4 * share);
    return {small, large, small + ":pattern", large + ":pattern"};
}

Measurement solve_cells_of(const Setting& setting, const std::string& name) {
    const Device& device = setting.device;
    const int n = std::stoi(name), count = std::stoi(name.substr(name.find(':') + 1));
    std::optional<Mechanism> pattern;
    if (name.ends_with("pattern")) pattern.emplace(n);
    Array<double> A(device, count * (pattern ? pattern->column.size() : std::size_t(n) * n)),
        b(device, std::size_t(count) * n), x(device, b.size());
    fill_random<double>(device, A, 0, 1);
    fill_random<double>(device, b, 0, 2);
    device.wait();
    const Layout layout{.on_gpu = device.is_gpu()};
    Batch batch = pattern ? Batch::csr(count, pattern->row_start, pattern->column, A, layout)
                          : Batch::dense(count, n, A, layout);
    if (pattern) batch.gamma = 0.2;
    std::optional<BatchSolver> solver(std::in_place, batch,
                                      Options{.device = device.is_gpu() ? DeviceKind::gpu : DeviceKind::cpu});
    std::vector<CellStatus> statuses = solver->solve(b, x);
    const auto best = [&](const std::function<void()>& work) {
        return best_of(setting, [&] { return timed(setting, work); }).seconds;
    };
    Measurement found{best([&] {
        solver->update_values(A, batch.gamma);
        statuses = solver->solve(b, x);
    })};
    found.note = fmt::format("{} solved; a further solve takes {:.3f} ms",
                             std::ranges::count(statuses, CellStatus::solved),
                             1e3 * best([&] { solver->solve(b, x); }));
    solver.reset();
    if (device.is_gpu() && !pattern)
        if (const std::optional<double> seconds = seconds_in_cublas(setting, count, n, A, b))
            found.note += fmt::format("; cuBLAS, unchecked, {:.3f} ms", 1e3 * *seconds);
    return found;
}

}  // namespace krylith::bench
