#include "solver/callbacks.hpp"

#include "solver/errors.hpp"
#include "solver/krylov/sums.hpp"

namespace krylith {
namespace {

// Nothing is known of it, so it is not trusted to be linear.
class CallersPreconditioner : public Preconditioner<double> {
public:
    explicit CallersPreconditioner(Apply apply) : apply_(std::move(apply)) {}

    void apply(MultiVector<const double> x, MultiVector<double> y, Transpose) override {
        for (int k = 0; k < x.count(); ++k) apply_(x[k], y[k]);
    }
    bool refresh(const Problem<double>&) override { return true; }
    GlobalIndex entries() const override { return 0; }
    bool is_exactly_linear() const override { return false; }

private:
    Apply apply_;
};

}  // namespace

std::unique_ptr<Preconditioner<double>> callers_preconditioner(Apply precondition) {
    return std::make_unique<CallersPreconditioner>(std::move(precondition));
}

Apply guarded(const Apply& callback, const char* name, const Device& device, std::string& failure) {
    if (!callback) return {};
    return [callback, name, device, &failure](std::span<const double> x, std::span<double> y) {
        try {
            callback(x, y);
        } catch (const DeviceFault&) {
            throw;  // which has its own way to the other ranks
        } catch (const std::exception& error) {
            if (failure.empty()) failure = fmt::format("the {} failed: {}", name, error.what());
        } catch (...) {
            if (failure.empty()) failure = fmt::format("the {} failed", name);
        }
        if (!failure.empty()) device.set_bytes(y.data(), 0xff, y.size_bytes());
    };
}

std::string find_fault(const Apply& callback, const char* name, DistributedMatrix<double>& A, int parts) {
    const Device& device = A.device();
    const Communicator& comm = A.comm();
    const GlobalIndex first = A.rows().first();
    Array<double> x(device, A.rows().count()), y = zeros<double>(device, x.size());
    Array<double> again = zeros<double>(device, x.size());
    fill_random<double>(device, x, first, 3);
    comm.agree();
    callback(x, y);
    divide<double, double>(device, x, -1, x);
    callback(x, again);

    if (const Occurrences bad = comm.merged(find_non_finite(device, y, first)))
        return fmt::format("the {} returns NaN or infinity in row {}{}", name, bad.first / parts + 1,
                           like_more(divide_up<GlobalIndex>(bad.count, parts)));
    const double size = length(A, y);
    if (size == 0) return fmt::format("the {} returns only zeros", name);
    if (const Occurrences bad = comm.merged(find_zeros(device, y, first)))
        return fmt::format("the {} always returns zero in row {}{}", name, bad.first / parts + 1,
                           like_more(divide_up<GlobalIndex>(bad.count, parts)));
    add_scaled<double, double>(device, 1, y, again);
    if (!(length(A, again) <= 1e-2 * size))
        return fmt::format("the {} is not linear: it does not turn -x into minus what it makes of x", name);
    return "";
}

}  // namespace krylith
