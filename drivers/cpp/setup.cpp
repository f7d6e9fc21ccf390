#include "drivers/cpp/setup.hpp"

#include <algorithm>
#include <utility>

#include "drivers/cpp/saving.hpp"
#include "drivers/cpp/settings.hpp"
#include "kernels/portable/real_form.hpp"

namespace krylith {
namespace {

void require_vectors(const Setup& setup, const char* name, std::span<const double> vectors, int count,
                     int parts) {
    if (std::ssize(vectors) != GlobalIndex{setup.rows.count()} * count * parts)
        throw input_error("{} has {} values on rank {}, which owns {} rows{}", name,
                          std::ssize(vectors) / parts, setup.comm.rank(), setup.rows.count(),
                          count == 1 ? "" : fmt::format(" of each of {} vectors", count));
    setup.arrays.require(name, vectors.data(), vectors.size());
}

void require_arguments(const Setup& setup, int count, std::span<const double> b, std::span<const double> x,
                       const Tolerance& tolerance) {
    if (count < 1) throw input_error("count must be 1 or more, not {}", count);
    require_same(setup.comm, count, "count");
    require_vectors(setup, "b", b, count, setup.parts);
    require_vectors(setup, "x", x, count, setup.parts);
    if (overlap(b, x)) throw input_error("b and x overlap; x needs an array of its own");
    require_tolerance(setup.comm, tolerance.rtol, "rtol");
    require_tolerance(setup.comm, tolerance.atol, "atol");
}

// The real form's transpose is the adjoint, and A^T x = b is A^H conj(x) = conj(b).
std::vector<Result> solve_with_plain_transpose(const Setup& setup, std::vector<Column> columns,
                                               SolveTerms terms) {
    const Device& device = setup.arrays.device();
    const auto conjugated = [&](std::span<const double> vector) {
        Array<double> result = to_device(device, vector);
        conjugate(device, result);
        return result;
    };
    const std::vector<Column> given = columns;
    std::vector<Array<double>> b(columns.size()), x(columns.size());
    for (std::size_t k = 0; k < columns.size(); ++k) {
        columns[k].b = b[k] = conjugated(given[k].b);
        columns[k].x = x[k] = conjugated(given[k].x);
    }
    if (const IterateObserver observe = terms.on_best_iterate)
        terms.on_best_iterate = [&conjugated, observe](std::span<const double> best,
                                                       const std::vector<double>& history) {
            observe(conjugated(best), history);
        };
    std::vector<Result> results = setup.solver->solve_together(columns, terms);
    for (std::size_t k = 0; k < columns.size(); ++k) copy(device, conjugated(x[k]), given[k].x);
    device.wait();
    return results;
}

// Takes columns that view the caller's arrays.
std::vector<Result> solve_block(Setup& setup, std::span<const Column> given, const SolveTerms& terms) {
    const CallersArrays& arrays = setup.arrays;
    const bool saves = !setup.options.save_failure.empty() || !setup.options.save_each.empty();
    std::vector<Column> columns(given.begin(), given.end());
    std::vector<Array<double>> b_room(given.size()), x_room(given.size()), guesses(given.size());
    for (std::size_t k = 0; k < given.size(); ++k) {
        columns[k].b = arrays.on_device(given[k].b, b_room[k]);
        columns[k].x = arrays.on_device(given[k].x, x_room[k]);
        if (saves) guesses[k] = to_device(arrays.device(), columns[k].x);
    }
    std::vector<Result> results = setup.parts == 2 && terms.transpose == Transpose::yes
                                      ? solve_with_plain_transpose(setup, columns, terms)
                                      : setup.solver->solve_together(columns, terms);
    if (arrays.need_copies()) {
        for (std::size_t k = 0; k < given.size(); ++k) copy(arrays.device(), columns[k].x, given[k].x);
        arrays.device().wait();
    }
    for (std::size_t k = 0; k < given.size(); ++k) {
        Result& result = results[k];
        if (!setup.device_warning.empty()) result.warnings.push_back(setup.device_warning);
        if (saves) save_as_asked(setup, columns[k].b, guesses[k], terms, result);
    }
    return results;
}

}  // namespace

void Setup::set_options(const Settings& own) {
    const Settings used = in_force(comm, own, from_environment);
    comm.agree();
    if (used.device != options.device || used.transport != options.transport ||
        used.reproducible != options.reproducible)
        throw input_error("the options device, transport and reproducible must be set before the matrix");
    if (used.gather_ranks != options.gather_ranks)
        throw input_error("the option gather-ranks must be set before the matrix");
    gathered ? gathered->set_options(used) : solver->set_options(used);
    options = used;
}

std::vector<Result> Setup::solve(int count, std::span<const double> b, std::span<double> x,
                                 const Tolerance& tolerance, const Monitor& monitor,
                                 const FrontEnd& front_end) {
    require_arguments(*this, count, b, x, tolerance);
    SolveTerms terms{.rtol = tolerance.rtol, .atol = tolerance.atol};
    terms.transpose = front_end.transpose.value_or(options.transpose);
    if (front_end.watch) require_same(comm, static_cast<int>(*terms.transpose), "transpose");
    const bool has_weights = comm.any(!tolerance.weights.empty());
    if (has_weights) require_vectors(*this, "weights", tolerance.weights, 1, 1);
    if (gathered) return gathered->solve(count, b, x, tolerance, monitor, front_end);
    Array<double> weights_room;
    if (has_weights) {
        terms.weights = arrays.on_device(tolerance.weights, weights_room);
        if (parts == 2) terms.weights = weights_room = each_twice(arrays.device(), *terms.weights);
    }
    // A monitor can tell the right-hand sides apart only by their order.
    const bool in_turn = count == 1 || comm.any(monitor || front_end.before_column);
    const auto width_from = [&](int first) { return in_turn ? 1 : solver->vectors_at_once(count - first); };
    int width = width_from(0);

    std::vector<Column> columns;
    for (int k = 0; k < count; ++k) {
        Column& column = columns.emplace_back(
            Column{b.subspan(k * length(), length()), x.subspan(k * length(), length()), monitor});
        if (!monitor && front_end.watch)
            column.monitor = [&front_end, k](const Progress& progress) {
                return front_end.watch(k, progress);
            };
        if (k < width) continue;
        // A refusal must come before any x has changed.
        Array<double> b_room, x_room;
        column.b_norm = solver->check_vectors(arrays.on_device(column.b, b_room),
                                              arrays.on_device(column.x, x_room), terms);
    }

    std::vector<Result> results;
    results.reserve(count);
    for (int first = 0; first < count; first += width) {
        if (first > 0) width = width_from(first);
        if (front_end.before_column) front_end.before_column(first, terms);
        std::vector<Result> block = solve_block(*this, std::span(columns).subspan(first, width), terms);
        if (front_end.after_column) front_end.after_column(first, block.front());
        const bool was_stopped = std::ranges::count(block, Status::interrupted, &Result::status) > 0;
        std::ranges::move(block, std::back_inserter(results));
        if (was_stopped ||
            (first + width < count && comm.any(front_end.is_stopping && front_end.is_stopping())))
            break;
    }
    if (std::ssize(results) < count) results.resize(count, untried(results.back()));
    return results;
}

}  // namespace krylith
