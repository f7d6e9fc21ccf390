#include <algorithm>
#include <array>

#include <krylith/batch.hpp>

#include "drivers/c/calls.hpp"

struct krylith_batch {
    krylith::BatchSolver solver;
    krylith::Layout layout;
    std::optional<std::int64_t> count;
};

namespace krylith::c {
namespace {

template <class Work>
int batch_call(krylith_batch* batch, const Work& work) noexcept {
    if (batch == nullptr) return fail(KRYLITH_BAD_INPUT, "batch is null; create it first");
    return guarded([&] {
        work();
        return KRYLITH_OK;
    });
}

std::optional<double> given(const double* gamma) {
    return gamma != nullptr ? std::optional(*gamma) : std::nullopt;
}

void require_count(const krylith_batch& batch, std::int64_t count) {
    if (batch.count && count != *batch.count)
        throw input_error("count is {}, but there are {} systems", count, *batch.count);
}

std::span<const double> values_at(const double* first, std::int64_t count, std::int64_t each) {
    check_size("count", count);
    check_size("the size of each system", each);
    return {first, static_cast<std::size_t>(count * each)};
}

}  // namespace
}  // namespace krylith::c

using namespace krylith::c;

int krylith_batch_create(krylith_batch** batch, const char* options) {
    return guarded([&] {
        if (batch == nullptr)
            throw krylith::input_error("batch is NULL, but must be the address of a pointer");
        *batch = nullptr;
        krylith::BatchSolver solver;
        if (options != nullptr) solver.set_options(options);
        *batch = new krylith_batch{std::move(solver)};
        return KRYLITH_OK;
    });
}

void krylith_batch_destroy(krylith_batch* batch) { delete batch; }

int krylith_batch_use_gpu_arrays(krylith_batch* batch, void* stream) {
    return batch_call(batch, [&] { batch->layout = {.on_gpu = true, .stream = stream}; });
}

int krylith_batch_set_dense(krylith_batch* batch, int64_t count, int size, const double* values,
                            int by_columns, const double* gamma) {
    return batch_call(batch, [&] {
        auto A = krylith::Batch::dense(count, size, values_at(values, count, std::int64_t{size} * size),
                                       batch->layout);
        if (by_columns != 0) A.form = krylith::Batch::Form::by_columns;
        A.gamma = given(gamma);
        batch->solver.set_matrices(A);
        batch->count = count;
    });
}

int krylith_batch_set_csr(krylith_batch* batch, int64_t count, int size, int entries, const int* row_start,
                          const int* column, const double* values, int base, const double* gamma) {
    return batch_call(batch, [&] {
        check_size("size", size);
        auto A = krylith::Batch::csr(count, indices(row_start, size + 1, 32), indices(column, entries, 32),
                                     values_at(values, count, entries), batch->layout);
        A.layout.base = base;
        A.gamma = given(gamma);
        batch->solver.set_matrices(A);
        batch->count = count;
    });
}

int krylith_batch_update_values(krylith_batch* batch, int64_t count, int64_t values_each,
                                const double* values, const double* gamma) {
    return batch_call(batch, [&] {
        require_count(*batch, count);
        batch->solver.update_values(values_at(values, count, values_each), given(gamma));
    });
}

int krylith_batch_solve(krylith_batch* batch, int64_t count, int size, const double* b, double* x,
                        int* statuses) {
    std::vector<krylith::CellStatus> found;
    const int refusal = batch_call(batch, [&] {
        const std::span<const double> given_b = values_at(b, count, size);
        require_count(*batch, count);
        found = batch->solver.solve(given_b, {x, given_b.size()});
    });
    if (refusal != KRYLITH_OK) return refusal;
    if (statuses != nullptr)
        std::ranges::transform(found, statuses, [](auto status) { return static_cast<int>(status); });
    const auto first =
        std::ranges::find_if(found, [](auto status) { return status != krylith::CellStatus::solved; });
    if (first == found.end()) return KRYLITH_OK;
    return guarded([&] {
        constexpr std::array why{"", "is singular", "holds or gives a value that is not finite",
                                 "could not be solved accurately"};
        return fail(KRYLITH_BREAKDOWN, fmt::format("system {} (counting from 1) {}",
                                                   first - found.begin() + 1, why[static_cast<int>(*first)])
                                           .c_str());
    });
}
