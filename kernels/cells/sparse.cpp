// On a GPU a system is factorised in shared memory.
#include "kernels/cells/sparse.hpp"

#include <climits>

#include "kernels/cells/check.hpp"
#include "kernels/cells/on_cpu.hpp"
#include "kernels/portable/atomics.hpp"

namespace krylith {

struct SparseCells::View {
    int n, entry_count, factor_count;
    const std::uint8_t* unknown;
    const int *row_start, *column_start;
    const CellPattern::Entry *entries, *factor_columns;
    const Index* source;
    const CellPattern::Step* steps;
    const CellPattern::Update* updates;
    // A system's factors are the inverses of the pivots, and then each column over its pivot.
    double *matrices, *factors;
    bool* is_factorised;

    KRYLITH_PORTABLE double* matrix_of(Index system) const {
        return matrices + std::size_t(system) * entry_count;
    }
    KRYLITH_PORTABLE double* factors_of(Index system) const {
        return factors + std::size_t(system) * factor_count;
    }
};

namespace {

using Entry = CellPattern::Entry;

// With rows and then columns scaled to a largest entry of 1, a smaller pivot than 2^-36 may be rounding, and
// is left to the dense kernels to judge.
constexpr int least_sure_pivot = -36 * doubling;
constexpr std::size_t values_retried_at_once = std::size_t{1} << 23;

// The threads of a team that work on one system. A small system would leave most of a warp idle, so several
// share one, and go through the same steps together.
struct Crew {
    Index system;
    int rank, size;
    bool is_spare;  // past the last system, which it repeats without storing anything
};

// What a thread loads before it stores. One that is alone gains nothing by that.
constexpr int loads_together = team::lanes > 1 ? 4 : 1;

struct FactoriseSparse {
    SparseCells::View cells;
    CellInput input;
    Index first;

    KRYLITH_PORTABLE void operator()(Crew we, double* a) const {
        const int n = cells.n;
        int *row_size = reinterpret_cast<int*>(a + cells.factor_count),
            *column_size = row_size + n;  // logarithms
        for (int place = we.rank; place < cells.factor_count; place += we.size) a[place] = 0;
        for (int k = we.rank; k < n; k += we.size) row_size[k] = 0, column_size[k] = INT_MIN;
        if (we.rank == 0 && !we.is_spare) cells.is_factorised[first + we.system] = true;
        team::sync();
        load(we, a, row_size);
        team::sync();
        for (int e = we.rank; e < cells.entry_count; e += we.size) {
            const Entry entry = cells.entries[e];
            raise(column_size[entry.column], magnitude(a[entry.place]) - row_size[entry.row]);
        }
        team::sync();
        for (int k = 0; k < n; ++k) take_step(we, cells.steps[k], a[k], a);

        double* kept = cells.factors_of(first + we.system);
        for (int k = we.rank; k < n && !we.is_spare; k += we.size) {
            if (a[k] == 0 || magnitude(a[k]) - row_size[k] <= std::int64_t{least_sure_pivot} + column_size[k])
                cells.is_factorised[first + we.system] = false;
            kept[k] = a[k] = 1 / a[k];
        }
        team::sync();
        if (we.is_spare) return;
        KRYLITH_UNROLLED_BY(4)
        for (int e = we.rank; e < cells.factor_count - n; e += we.size) {
            const Entry entry = cells.factor_columns[e];
            kept[n + e] = a[entry.place] * a[entry.column];
        }
    }

    KRYLITH_PORTABLE static void raise(int& largest, int size) {
        if (team::lanes == 1)
            largest = std::max(largest, size);
        else
            atomic_max(largest, size);
    }

    KRYLITH_PORTABLE void load(Crew we, double* a, int* row_size) const {
        const double* values = input.values + we.system * input.values_each;
        double* kept = cells.matrix_of(first + we.system);
        team::stream<2 * loads_together>(
            we.rank, cells.entry_count, we.size,
            [&](Index e) { return cells.source[e] < 0 ? 0 : values[cells.source[e]]; },
            [&](Index e, double given) {
                const Entry entry = cells.entries[e];
                const double value = a[entry.place] =
                    input.factor * given + (entry.place < cells.n ? input.identity : 0);
                if (!we.is_spare) kept[e] = value;
                raise(row_size[entry.row], magnitude(value));
            });
    }

    KRYLITH_PORTABLE void take_step(Crew we, CellPattern::Step step, double pivot, double* a) const {
        if (step.first_update == step.end_update) return;
        const double inverse = 1 / pivot, *lower = a + step.first_lower, *upper = a + step.first_upper;
        const auto updated = [&](CellPattern::Update update) {
            return a[update.place] - lower[update.lower] * inverse * upper[update.upper];
        };
        int t = step.first_update + we.rank;
        for (; t + (loads_together - 1) * we.size < step.end_update; t += loads_together * we.size) {
            std::array<CellPattern::Update, loads_together> updates{};
            std::array<double, loads_together> values{};
            for (int k = 0; k < loads_together; ++k)
                values[k] = updated(updates[k] = cells.updates[t + k * we.size]);
            for (int k = 0; k < loads_together; ++k) a[updates[k].place] = values[k];
        }
        KRYLITH_UNROLLED_BY(1)
        for (; t < step.end_update; t += we.size) {
            const CellPattern::Update update = cells.updates[t];
            a[update.place] = updated(update);
        }
        team::sync();
    }
};

// Its team is one warp. It leaves the x of a system that it does not solve as it was, since that may be b.
struct SolveSparse {
    SparseCells::View cells;
    const double* all_b;
    double* all_x;
    CellOutcome* outcomes;

    KRYLITH_PORTABLE void operator()(Crew we, double* room) const {
        const int n = cells.n;
        const std::size_t first = std::size_t(we.system) * n;
        double *b = room, *x = b + n, *y = x + n;
        for (int k = we.rank; k < n; k += we.size) b[k] = y[k] = all_b[first + cells.unknown[k]], x[k] = 0;
        const bool is_factorised = cells.is_factorised[we.system];
        const double* factors = cells.factors_of(we.system);
        CellCheck check;
        bool goes_on = is_factorised;
        for (int round = 0; round <= most_cell_refinements && !team::all(!goes_on); ++round) {
            substitute(we, factors + n, y);
            for (int k = we.rank; k < n && goes_on; k += we.size) x[k] += y[k] * factors[k];
            team::sync_warp();
            check = check_answer(we, b, x, y, check);
            goes_on = is_factorised && check.wants_refinement();
        }
        if (we.is_spare) return;
        const CellOutcome outcome = is_factorised ? check.outcome() : CellOutcome::singular;
        if (we.rank == 0) outcomes[we.system] = outcome;
        for (int k = we.rank; k < n && outcome == CellOutcome::solved; k += we.size)
            all_x[first + cells.unknown[k]] = x[k];
    }

    KRYLITH_PORTABLE void substitute(Crew we, const double* factors, double* y) const {
        const int n = cells.n;
        for (int turn = 0, begin = 0; turn < 2 * n; ++turn) {
            const int end = cells.column_start[turn + 1];
            const double known = y[turn < n ? turn : 2 * n - 1 - turn];
            KRYLITH_UNROLLED_BY(1)
            for (int e = begin + we.rank; e < end; e += we.size)
                y[cells.factor_columns[e].row] -= factors[e] * known;
            team::sync_warp();
            begin = end;
        }
    }

    KRYLITH_PORTABLE CellCheck check_answer(Crew we, const double* b, const double* x, double* residual,
                                            const CellCheck& before) const {
        const double* matrix = cells.matrix_of(we.system);
        double largest_x = 0;
        for (int k = we.rank; k < cells.n; k += we.size) largest_x = std::max(largest_x, std::abs(x[k]));
        for (int apart = we.size / 2; apart > 0; apart /= 2)
            largest_x = std::max(largest_x, team::from_lane(largest_x, team::lane() ^ apart));
        CellCheck found(largest_x, before);
        for (int i = we.rank; i < cells.n; i += we.size) {
            double left = b[i], terms = 0, sum = 0;
            KRYLITH_UNROLLED_BY(4)
            for (int e = cells.row_start[i], end = cells.row_start[i + 1]; e < end; ++e) {
                const double product = matrix[e] * x[cells.entries[e].column];
                left -= product, terms += std::abs(product), sum += std::abs(matrix[e]);
            }
            found.add_row(residual[i] = left, b[i], terms, sum);
        }
        found.merge_among(we.size);
        return found;
    }
};

#ifdef __CUDACC__
template <class Body>
__global__ void sparse_cell_kernel(Body body, Index count, int crew_size, int room) {
    extern __shared__ __align__(16) double cell_room[];
    const int crew = team::rank() / crew_size;
    const auto system = static_cast<Index>(blockIdx.x * (team::size() / crew_size) + crew);
    body({min(system, count - 1), team::rank() % crew_size, crew_size, system >= count},
         cell_room + crew * room);
}
#endif

// body(crew, room) for each system, with room for that many values. A GPU's crews are powers of two.
template <class Body>
void for_each_system(const Device& device, Index count, [[maybe_unused]] int crew_size, int room,
                     const Body& body) {
#ifdef __CUDACC__
    if (device.is_gpu()) {
        const int crews = divide_up(cuda::warp_threads, crew_size);
        return cuda::launch(device.context(),
                            {divide_up(count, crews), crews * crew_size, crews * room * sizeof(double)},
                            sparse_cell_kernel<Body>, body, count, crew_size, room);
    }
#endif
    const int threads = threads_for_cells(device, count, body.cells.factor_count);
    const std::size_t apart = room + 8;  // so that no two share a cache line
    std::vector<double> rooms(threads * apart);
    share_cells(device, threads, count, [&](int part, Index begin, Index end) {
        const Body own = body;
        for (Index system = begin; system < end; ++system) own({system, 0, 1, false}, &rooms[part * apart]);
    });
}

int crew_for(int threads, int most) {
    return std::clamp<int>(static_cast<int>(std::bit_ceil<unsigned>(threads)), 8, most);
}

struct IsUnsolved {
    const CellOutcome* outcomes;
    KRYLITH_PORTABLE bool operator()(Index system) const { return outcomes[system] != CellOutcome::solved; }
};

// Between the listed systems' values among all, and those values side by side.
template <class T, bool gathers>
struct MoveListed {
    const Index* systems;
    Index each;
    const T* from;
    T* to;

    KRYLITH_PORTABLE void operator()(Index k) const {
        const std::size_t among_all = std::size_t(systems[k / each]) * each + k % each;
        to[gathers ? k : among_all] = from[gathers ? among_all : k];
    }
};

std::vector<Index> positions_of_kept(const CellPattern& pattern) {
    std::vector<Index> positions(std::size_t(pattern.size) * pattern.size, -1);
    for (Index e = 0; const Entry& entry : pattern.entries)
        positions[pattern.unknown[entry.row] * pattern.size + pattern.unknown[entry.column]] = e++;
    return positions;
}

}  // namespace

bool SparseCells::fit(const Device& device, const CellPattern& pattern) {
    return (pattern.factor_entries() + pattern.size) * sizeof(double) <= team::most_shared_bytes(device);
}

SparseCells::SparseCells(const Device& device, Index count, const CellPattern& pattern)
    : device_(device),
      size_(pattern.size),
      unknown_(to_device(device, pattern.unknown)),
      row_start_(to_device(device, pattern.row_start)),
      column_start_(to_device(device, pattern.column_start)),
      entries_(to_device(device, pattern.entries)),
      factor_columns_(to_device(device, pattern.factor_columns)),
      source_(to_device(device, pattern.source)),
      dense_position_(to_device(device, positions_of_kept(pattern))),
      steps_(to_device(device, pattern.steps)),
      updates_(to_device(device, pattern.updates)),
      matrices_(device, count * pattern.entries.size()),
      factors_(device, std::size_t(count) * pattern.factor_entries()),
      is_factorised_(device, count) {}

SparseCells::View SparseCells::view() {
    return {size_,
            static_cast<int>(entries_.size()),
            size_ + static_cast<int>(factor_columns_.size()),
            unknown_.data(),
            row_start_.data(),
            column_start_.data(),
            entries_.data(),
            factor_columns_.data(),
            source_.data(),
            steps_.data(),
            updates_.data(),
            matrices_.data(),
            factors_.data(),
            is_factorised_.data()};
}

void SparseCells::factorise(const CellInput& input, Index first, Index count) {
    const View cells = view();
    for_each_system(device_, count, crew_for(cells.factor_count / 48, 256), cells.factor_count + size_,
                    FactoriseSparse{cells, input, first});
}

void SparseCells::solve(const double* b, double* x, CellOutcome* outcomes) {
    const auto all = static_cast<Index>(is_factorised_.size());
    for_each_system(device_, all, crew_for(static_cast<int>(factor_columns_.size()) / (2 * size_), 32),
                    3 * size_, SolveSparse{view(), b, x, outcomes});

    const Array<Index> failed = select(device_, all, IsUnsolved{outcomes});
    const std::size_t at_once = values_retried_at_once / size_ / size_;
    const auto each = static_cast<Index>(entries_.size());
    for (std::size_t first = 0; first < failed.size(); first += at_once) {
        const auto count = static_cast<Index>(std::min(at_once, failed.size() - first));
        const Index* systems = failed.data() + first;
        DenseCells dense(device_, count, size_);
        Array<double> values(device_, std::size_t(count) * each),
            vectors(device_, std::size_t(count) * size_);
        Array<CellOutcome> verdicts(device_, count);
        for_each(device_, count * each,
                 MoveListed<double, true>{systems, each, matrices_.data(), values.data()});
        for_each(device_, count * size_, MoveListed<double, true>{systems, size_, b, vectors.data()});
        factorise_cells(device_, {values.data(), entries_.size(), dense_position_.data()}, dense.view());
        solve_cells(device_, dense.view(), vectors.data(), vectors.data(), verdicts.data());
        for_each(device_, count * size_, MoveListed<double, false>{systems, size_, vectors.data(), x});
        for_each(device_, count, MoveListed<CellOutcome, false>{systems, 1, verdicts.data(), outcomes});
    }
}

}  // namespace krylith
