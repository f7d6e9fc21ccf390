#pragma once

#include <span>
#include <vector>

#include "kernels/array.hpp"
#include "kernels/types.hpp"

namespace krylith {

enum class CycleEnd : int {
    not_yet,
    target_met,  // by the estimate
    out_of_steps,
    exhausted,  // the newest direction adds nothing to the earlier ones
    overflow,
    breakdown,   // a short recurrence divided by zero, or diverged
    indefinite,  // CG met curvature of both signs
};

struct StepReport {
    double estimate = 0;  // of the residual, over the one that the cycle started from
    int columns = 0;      // the directions that the solution uses so far
    CycleEnd end = CycleEnd::not_yet;
};

// The scalar side of a GMRES cycle, kept on the device: the Gram-Schmidt coefficients, the Hessenberg
// matrix, its Givens rotations and the triangular solve. docs/gmres.md derives it.
//
// Step j takes the dots of w, which has been orthogonalised once, and of u = A M w. It finishes the
// Hessenberg column before, starts u's, and leaves the coefficients for Basis::update.
class LeastSquares {
public:
    // `rounding` is the machine epsilon of the basis.
    LeastSquares(const Device& device, int restart, double rounding);

    // On a reproducible device each comes in two parts.
    double* dots() { return arrays_.dots; }
    // What the ranks add up in step j: a request to make it the last, which is any positive value, and its
    // dots.
    std::span<double> sums(int j) {
        return {arrays_.end_request(), 1 + 2 * std::size_t(arrays_.parts) * (j + 2)};
    }
    void ask_to_end() { device_.set_bytes(arrays_.end_request(), 0x3f, sizeof(double)); }
    const double* coefficients() const { return arrays_.coefficients; }
    // Not zero once the cycle has ended, which makes later steps do nothing. Step 0 clears it.
    const int* stop() const { return arrays_.stop; }

    // Queues step j of at most `steps`. The cycle ends when the estimate reaches `target`.
    void step(int j, int steps, double target);
    // Waits for step j, and for nothing queued after it.
    StepReport report(int j) const;

    // Queues the triangular solve, and returns where the solution's weights will be: those of the
    // vectors that were multiplied if `flexible`, else those of the basis as it now stands.
    const double* solve(int columns, bool flexible);

    struct Arrays {
        double *dots, *coefficients;
        double* hessenberg;  // upper triangle by columns, rotated as each column is finished
        double* mix;         // the same shape: column j gives the w of step j in the finished basis
        double *cosine, *sine, *rhs, *weights;
        double* next_scale;  // what the last update divided u by
        std::size_t count;   // of all the above, which lie together
        int* stop;
        StepReport* reports;
        double rounding;
        int parts;

        // Positive if a rank has called ask_to_end(). It lies before the dots, and is summed with them.
        KRYLITH_PORTABLE double* end_request() const { return dots - 1; }
        KRYLITH_PORTABLE double* first() const { return end_request(); }
        // Points them at a copy.
        KRYLITH_PORTABLE void move_to(double* copy) {
            const double* old = first();
            const auto move = [&](double*& array) { array = copy + (array - old); };
            move(dots), move(coefficients), move(hessenberg), move(mix);
            move(cosine), move(sine), move(rhs), move(weights), move(next_scale);
        }
    };
    const Arrays& arrays() const { return arrays_; }

private:
    Device device_;
    Array<double> numbers_;
    Array<int> stop_;
    Array<StepReport> reports_;
    std::vector<Marker> markers_;
    Arrays arrays_;
};

// How many steps may be queued after one whose report has not been read.
inline constexpr int most_steps_ahead = 3;

}  // namespace krylith
