#include "solver/linear_solver.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "kernels/portable/real_form.hpp"
#include "kernels/portable/residual.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/comm/transport.hpp"
#include "solver/errors.hpp"
#include "solver/krylov/methods.hpp"
#include "solver/krylov/sums.hpp"
#include "solver/matrix/complex_rows.hpp"
#include "solver/matrix/fields.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/matrix/structure.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/memory_budget.hpp"
#include "solver/option_table.hpp"
#include "solver/solving.hpp"
#include "solver/stages.hpp"
#include "solver/stopwatch.hpp"

namespace krylith {
namespace {

void require_vector(const DistributedMatrix<double>& A, const char* name, std::span<const double> vector,
                    int parts) {
    const Partition& rows = A.rows();
    if (std::ssize(vector) != rows.count())
        throw input_error("{} has {} values on rank {}, which owns {} rows", name, vector.size(),
                          A.comm().rank(), rows.count());
    if (const Occurrences bad = find_non_finite(A.device(), vector, rows.first()))
        throw input_error("{} holds {} at row {} (counting from 1)", name,
                          value_at(A.device(), &vector[bad.first - rows.first()]), bad.first / parts + 1);
}

void require_weights(const DistributedMatrix<double>& A, std::span<const double> weights, int parts) {
    if (const Occurrences bad = find_bad_weights(A.device(), weights, A.rows().first()))
        throw input_error("weights must be positive and finite, and are not at row {} (counting from 1)",
                          bad.first / parts + 1);
}

Settings with_text(const Options& options, std::string_view text) {
    Settings settings(options);
    krylith::set_options(settings, text);
    return settings;
}

void count_complex_values(Result& result) {
    result.halo /= 2;
    for (LevelSize& level : result.levels)
        level = {divide_up<GlobalIndex>(level.rows, 2), divide_up<GlobalIndex>(level.entries, 4)};
}

// Null if none can be built, or if the work has been stopped.
Attempt* next_attempt(SolverState& state, const std::function<Attempt*()>& build,
                      bool may_be_stopped = true) {
    const Communicator& comm = state.A.matrix.comm();
    try {
        if (!may_be_stopped || !stages_were_stopped(comm)) return state.changing_ladder(build);
    } catch (const Error&) {
        if (!stages_were_stopped(comm)) throw;
    }
    return nullptr;
}

void iterate_under(Attempt& attempt, Ladder& ladder, Orientation& orientation, std::vector<Solving*> solves) {
    const Transpose transpose = orientation.transpose();
    const auto run = [&](const Corrector& corrector, std::size_t lanes, std::optional<int> most_iterations) {
        std::vector<Iterate> iterates;
        iterates.reserve(solves.size());
        for (Solving* solve : solves) iterates.push_back(solve->begin_attempt(most_iterations));
        Profile& profile = orientation.matrix().comm().link()->profile;
        profile.start();
        for (std::size_t first = 0; first < iterates.size(); first += lanes)
            run_cycles(std::span(iterates).subspan(first, std::min(lanes, iterates.size() - first)),
                       corrector);
        profile.stop();
    };
    // Exact factors seldom need a Krylov method, whose bases would be most of the memory and time of a block.
    if (const auto count = static_cast<int>(solves.size()); count > 1 && ladder.has_exact_inverse()) {
        constexpr int most_refinements = 3;
        if (const std::optional<Corrector> refinement =
                ladder.timed([&] { return attempt.refinement(orientation.matrix(), transpose, count); })) {
            run(*refinement, count, most_refinements);
            std::erase_if(solves, [](const Solving* solve) { return !solve->is_unfinished(); });
            if (solves.empty()) return;
        }
    }
    const int lanes =
        ladder.timed([&] { return attempt.make_room(transpose, static_cast<int>(solves.size())); });
    run(attempt.corrector(transpose), lanes, {});
}

// Climbs the ladder until each system is solved or found singular, or nothing stronger is left. Each is
// judged while the attempt that finished it still stands.
std::vector<Result> climb_until_done(SolverState& state, Orientation& orientation,
                                     std::deque<Solving>& solves) {
    Ladder& ladder = state.ladder;
    std::vector<std::optional<Result>> results(solves.size());
    std::vector<Solving*> unfinished;
    unfinished.reserve(solves.size());
    for (Solving& solve : solves) unfinished.push_back(&solve);

    Attempt* attempt = next_attempt(
        state, [&] { return ladder.current(orientation.transposed()); }, ladder.built() == nullptr);
    while (attempt != nullptr) {
        iterate_under(*attempt, ladder, orientation, unfinished);
        unfinished.clear();
        for (std::size_t k = 0; k < solves.size(); ++k) {
            if (results[k]) continue;
            if (solves[k].end_attempt(*attempt))
                unfinished.push_back(&solves[k]);
            else
                results[k] = solves[k].judge();
        }
        if (unfinished.empty()) break;
        const int iterations = unfinished.front()->iterations_of_attempt();
        attempt = next_attempt(state, [&] { return ladder.climb(iterations, orientation.transposed()); });
    }

    std::vector<Result> all;
    for (std::size_t k = 0; k < solves.size(); ++k) {
        const bool was_stopped = !results[k] && stages_were_stopped(orientation.matrix().comm());
        if (results[k]) {
            all.push_back(std::move(*results[k]));
        } else if (was_stopped && k > 0 && !solves[k].has_begun()) {
            all.push_back(untried(all.back()));
        } else {
            solves[k].give_up(was_stopped);
            all.push_back(solves[k].judge());
        }
    }
    return all;
}

}  // namespace

Settings SolveTerms::laid_over(Settings options) const {
    options.rtol = rtol.value_or(options.rtol);
    options.atol = atol.value_or(options.atol);
    options.max_iters = max_iters.value_or(options.max_iters);
    options.transpose = transpose.value_or(options.transpose);
    return options;
}

LinearSolver::LinearSolver(const Communicator& comm, const Device& device, const RowBlock& A,
                           const Options& options, std::string_view more_options)
    : LinearSolver(comm, device, comm.collectively([&] {
          const Settings settings = with_text(options, more_options);
          check_options(settings);
          require_memory(comm, device, A.rows(), A.entries(), settings);
          return upload(device, A);
      }),
                   with_text(options, more_options)) {}

LinearSolver::LinearSolver(const Communicator& comm, const Device& device, DeviceRows A,
                           const Settings& options) {
    comm.collectively([&] {
        const Stopwatch setup;
        check_options(options);
        state_ = std::make_unique<SolverState>(take_in_for(comm, device, std::move(A), options), options);
        DistributedMatrix<double>* transposed = orient(options.transpose).transposed();
        next_attempt(
            *state_, [&] { return state_->ladder.current(transposed); }, false);
        device.wait();
        state_->ladder.take_seconds();
        state_->unreported_setup_seconds = setup.seconds();
    });
}

LinearSolver::LinearSolver(CheckedMatrix A, const Settings& options)
    : state_(std::make_unique<SolverState>(std::move(A), options)) {}

LinearSolver::~LinearSolver() = default;

Result LinearSolver::solve(std::span<const double> b, std::span<double> x, const Monitor& monitor,
                           const SolveTerms& terms) {
    const Device& device = state_->A.matrix.device();
    if (!device.is_gpu()) return solve_on_device(b, x, monitor, terms);
    return state_->A.matrix.comm().collectively([&] {
        Array<double> x_on_device = to_device(device, x);
        Result result = solve_on_device(to_device(device, b), x_on_device, monitor, terms);
        copy(device, x_on_device, x);
        device.wait();
        return result;
    });
}

double LinearSolver::check_vectors(std::span<const double> b, std::span<const double> x,
                                   const SolveTerms& terms) {
    DistributedMatrix<double>& A = state_->A.matrix;
    require_vector(A, "the right-hand side", b, state_->A.parts());
    require_vector(A, "the initial guess", x, state_->A.parts());
    if (terms.weights) require_weights(A, *terms.weights, state_->A.parts());
    const Equations equations{standing_for(A, state_->callbacks.multiply), b, terms.weights};
    const double b_norm = equations.norm_of(b);
    if (!std::isfinite(b_norm))
        throw input_error("the norm of the right-hand side overflows; scale the system");
    if (b_norm == 0 && terms.weights && length(equations.A, b) > 0)
        throw input_error("the right-hand side times the weights underflows; scale the weights");
    return b_norm;
}

Orientation& LinearSolver::orient(Transpose transpose) {
    SolverState& state = *state_;
    if (transpose == Transpose::no) return state.plain;
    if (state.callbacks.multiply || (state.callbacks.precondition && state.options.is_automatic()))
        throw input_error(
            "transpose needs the entries, and the {} that was given is a function; give the transposed one, "
            "and "
            "leave transpose off",
            state.callbacks.multiply ? "operator" : "preconditioner");
    if (!state.transposed)
        state.transposed = comm().collectively(
            [&] { return std::make_unique<Orientation>(state.A.matrix, Transpose::yes); });
    state.transposed->bring_up_to_date();
    return *state.transposed;
}

// The caller's functions take one vector at a time. A block's width depends on the free memory, and may
// change its bits, so reproducible solves take one too. And until a preconditioner has solved something, the
// others wait, or each would spend its own iterations on finding out that it is too weak.
int LinearSolver::vectors_at_once(int wanted) {
    const SolverState& state = *state_;
    if (state.callbacks.multiply || state.callbacks.precondition || state.options.reproducible ||
        !state.ladder.is_proven())
        return 1;
    // A CPU's products gain no more from a wider block, whose bases only take memory.
    const int useful = state.A.matrix.device().is_gpu() || state.ladder.is_exact() ? most_vectors : 4;
    return state.ladder.built()->affordable_lanes(
        std::min(wanted, state.options.rhs_at_once.value_or(useful)));
}

Result LinearSolver::solve_on_device(std::span<const double> b, std::span<double> x, const Monitor& monitor,
                                     const SolveTerms& terms) {
    Column column{b, x, monitor};
    return std::move(solve_together({&column, 1}, terms).front());
}

std::vector<Result> LinearSolver::solve_together(std::span<Column> columns, const SolveTerms& terms) {
    SolverState& state = *state_;
    const Device& device = state.A.matrix.device();
    const auto count = static_cast<int>(columns.size());
    return comm().collectively([&] {
        const Stopwatch solve;
        for (Column& column : columns)
            if (!column.b_norm) column.b_norm = check_vectors(column.b, column.x, terms);
        const Settings rules = terms.laid_over(state.options);

        const Stopwatch orienting;
        Orientation& orientation = orient(rules.transpose);
        double later_setup = orienting.seconds();

        state.callback_failure.clear();
        state.spare.make_room(device, count);
        PastSolutions& past = orientation.past_solutions();
        past.keep_latest(rules.past_solutions);
        for (const Column& column : columns)
            past.improve(
                {standing_for(orientation.matrix(), state.callbacks.multiply), column.b, terms.weights},
                std::max(rules.rtol * *column.b_norm, rules.atol), column.x);
        std::deque<Solving> solves;
        for (int k = 0; k < count; ++k)
            solves.emplace_back(state, orientation, rules, columns[k], terms, state.spare.first(count)[k]);
        std::vector<Result> results = climb_until_done(state, orientation, solves);
        for (int k = 0; k < count; ++k)
            if (results[k].converged()) past.remember(device, columns[k].x, rules.past_solutions);
        // No residual shows a solution's part along a null vector, so combinations would let that grow.
        if (state.has_shown_singular) past.keep_latest(0);

        device.wait();
        later_setup += state.ladder.take_seconds();
        results.front().setup_seconds = std::exchange(state.unreported_setup_seconds, 0) + later_setup;
        for (Result& result : results) {
            result.solve_seconds = (solve.seconds() - later_setup) / count;
            if (state.A.is_complex) count_complex_values(result);
        }
        return results;
    });
}

void LinearSolver::precondition(std::span<const double> x, std::span<double> y, Transpose transpose) {
    comm().collectively([&] {
        Orientation& orientation = orient(transpose);
        Attempt* attempt =
            state_->changing_ladder([&] { return state_->ladder.current(orientation.transposed()); });
        if (attempt == nullptr)
            throw input_error("there is no preconditioner: {}", state_->ladder.escalation().flaw());
        attempt->precondition(x, y, orientation.transpose());
    });
}

void LinearSolver::update_values_on_device(std::span<const double> values, Reuse reuse) {
    SolverState& state = *state_;
    state.A.matrix.comm().collectively([&] {
        const Stopwatch setup;
        state.plain.expect_new_values(reuse);
        if (state.transposed) state.transposed->expect_new_values(reuse);
        replace_values(state.A, values);
        state.has_shown_singular = false;
        state.plain.note_new_values(reuse);
        if (state.transposed) state.transposed->note_new_values(reuse);
        // The values are in, so the call has taken effect. What cannot be refreshed is left to the next
        // solve.
        try {
            state.changing_ladder([&] { state.ladder.update(reuse); });
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        }
        state.A.matrix.device().wait();
        state.ladder.take_seconds();
        state.unreported_setup_seconds += setup.seconds();
    });
}

void LinearSolver::set_options(const Settings& options) {
    SolverState& state = *state_;
    const GlobalIndex rows = state.A.matrix.rows().total();
    const auto bearing_on_analysis = [&](Settings all) {
        all.max_iters =
            usable_restart(longest_cycle, std::min<GlobalIndex>(rows, 4L * all.restart), all.max_iters);
        all.rtol = all.atol = 0;
        all.backward_tol.reset();
        all.estimate_error.reset();
        all.save_failure = all.save_each = "";
        all.transpose = Transpose::no;
        all.rhs_at_once.reset();
        all.past_solutions = 0;
        return options_text(all);
    };
    if (state.options.block_size && !options.block_size)
        throw input_error("block-size can be set to auto only before the matrix");
    if (const int parts = state.A.parts(); options.block_size)
        state.A.block_size =
            block_size_in_parts(checked_block_size(rows / parts, *options.block_size), parts);
    if (bearing_on_analysis(options) != bearing_on_analysis(state.options)) state.ladder.reset();
    state.options = options;
}

void LinearSolver::set_callbacks(const Callbacks& callbacks) {
    const Device& device = state_->A.matrix.device();
    state_->callbacks = {guarded(callbacks.multiply, "operator", device, state_->callback_failure),
                         guarded(callbacks.precondition, "preconditioner", device, state_->callback_failure)};
    state_->ladder.reset();
}

void LinearSolver::require_real(const char* hint) const {
    if (state_->A.is_complex)
        throw input_error("{} is a hint for real systems, and this one is complex", hint);
}

void LinearSolver::set_fields(std::span<const double> labels) {
    require_real("fields");
    state_->A.fields = comm().collectively([&] { return numbered_fields(state_->A.matrix, labels); });
    state_->ladder.reset();
}

void LinearSolver::set_coordinates(int dimensions, std::span<const double> coordinates) {
    require_real("coordinates");
    CheckedMatrix& A = state_->A;
    const Partition& rows = A.matrix.rows();
    A.coordinates = comm().collectively([&] {
        if (dimensions < 1 || dimensions > 3)
            throw input_error("coordinates has {} values for each row, but a point has 1, 2 or 3",
                              dimensions);
        if (std::ssize(coordinates) != GlobalIndex{rows.count()} * dimensions)
            throw input_error("coordinates has {} values on rank {}, which owns {} rows of {} each",
                              coordinates.size(), comm().rank(), rows.count(), dimensions);
        const auto bad =
            std::ranges::find_if(coordinates, [](double value) { return !std::isfinite(value); });
        if (bad != coordinates.end())
            throw input_error("coordinates holds {} at row {} (counting from 1)", *bad,
                              rows.first() + (bad - coordinates.begin()) % rows.count() + 1);
        return to_device(A.matrix.device(), coordinates);
    });
    A.dimensions = dimensions;
    state_->ladder.reset();
}

std::vector<Field> LinearSolver::fields() const {
    if (state_->ladder.built() == nullptr || state_->A.is_complex) return {};
    return state_->ladder.built()->fields();
}

Method LinearSolver::method() const { return state_->ladder.method(); }

GlobalIndex LinearSolver::independent_rows() const {
    return state_->ladder.shape().value_or(GraphShape{}).independent_rows / state_->A.parts();
}

RowBlock LinearSolver::rows_on_host() const {
    RowBlock rows = to_row_block(state_->A.matrix);
    if (state_->A.is_complex) return complex_form(comm(), rows);
    return rows;
}

const Communicator& LinearSolver::comm() const { return state_->A.matrix.comm(); }

std::optional<Inertia> LinearSolver::inertia() const {
    const Ladder& ladder = state_->ladder;
    if (state_->A.is_complex || ladder.built() == nullptr || ladder.reused() == Reuse::preconditioner)
        return {};
    const std::optional<Inertia> found = ladder.built()->inertia();
    // Rounding has then given a zero eigenvalue a sign.
    return found && found->zero == 0 && state_->has_shown_singular ? std::nullopt : found;
}

int LinearSolver::block_size() const { return state_->A.block_size / state_->A.parts(); }

CheckedMatrix take_in_for(const Communicator& comm, const Device& device, DeviceRows A,
                          const Options& options) {
    return take_in(connect(comm, device, options.transport),
                   options.reproducible ? device.reproducible() : device, std::move(A), options.block_size);
}

Result untried(const Result& previous) {
    return {.status = Status::interrupted,
            .explanation = "the run was stopped before every right-hand side had been tried",
            .relative_residual = NAN,
            .backward_error = NAN,
            .preconditioner = previous.preconditioner,
            .choice = previous.choice,
            .fill = previous.fill,
            .levels = previous.levels,
            .partition = previous.partition,
            .imbalance = previous.imbalance,
            .halo = previous.halo};
}

}  // namespace krylith
