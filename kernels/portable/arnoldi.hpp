#pragma once

#include <cmath>

#include "kernels/portable/least_squares.hpp"

// The scalar work of one GMRES step, for one thread.
namespace krylith {

// Where column j of a packed upper triangle starts.
KRYLITH_PORTABLE inline std::size_t triangle(int j) { return std::size_t(j) * (j + 1) / 2; }

struct ArnoldiStep : LeastSquares::Arrays {
    int j, steps;
    double target;

    KRYLITH_PORTABLE double dot(std::size_t k) const {
        return parts == 1 ? dots[k] : dots[2 * k] + dots[2 * k + 1];
    }
    KRYLITH_PORTABLE double with_w(int i) const { return dot(2 * std::size_t(i)); }
    KRYLITH_PORTABLE double with_u(int i) const { return dot(2 * std::size_t(i) + 1); }

    // Rotates column k, whose entry under the diagonal is `below`, into the triangle.
    // False if it depends on the earlier columns, to rounding.
    KRYLITH_PORTABLE bool finish_column(int k, double below) const {
        double* h = hessenberg + triangle(k);
        double carried = h[0], squares = below * below;
        for (int i = 0; i < k; ++i) {
            const double next = h[i + 1], rotated = cosine[i] * carried + sine[i] * next;
            carried = cosine[i] * next - sine[i] * carried;
            h[i] = rotated;
            squares += rotated * rotated;
        }
        const double diagonal = std::sqrt(carried * carried + below * below);
        if (!(diagonal > 4 * rounding * std::sqrt(squares))) return false;
        h[k] = diagonal;
        cosine[k] = carried / diagonal;
        sine[k] = below / diagonal;
        rhs[k + 1] = -sine[k] * rhs[k];
        rhs[k] *= cosine[k];
        return true;
    }

    // The residual that finish_column(j, below) would leave.
    KRYLITH_PORTABLE double foreseen_residual(double below) const {
        const double* h = hessenberg + triangle(j);
        double carried = h[0];
        for (int i = 0; i < j; ++i) carried = cosine[i] * h[i + 1] - sine[i] * carried;
        return std::abs(rhs[j]) * below / std::sqrt(carried * carried + below * below);
    }

    KRYLITH_PORTABLE StepReport end(CycleEnd why, int columns) const {
        *stop = 1;
        return {std::abs(rhs[columns]), columns, why};
    }

    KRYLITH_PORTABLE StepReport take() const {
        double ww_known = 0, wu_known = 0, uu_known = 0;  // the parts that lie in the finished basis
        for (int i = 0; i < j; ++i) {
            ww_known += with_w(i) * with_w(i);
            wu_known += with_w(i) * with_u(i);
            uu_known += with_u(i) * with_u(i);
        }
        const double ww = with_w(j), uu = with_u(j + 1);
        const double w_length = ww > ww_known ? std::sqrt(ww - ww_known) : 0;
        if (j == 0) {
            *stop = 0;
            rhs[0] = w_length;
        } else {
            double* h = hessenberg + triangle(j - 1);
            const double scale = *next_scale;
            for (int i = 0; i < j; ++i) h[i] += scale * with_w(i);
            if (!finish_column(j - 1, scale * w_length)) return end(CycleEnd::exhausted, j - 1);
            if (std::abs(rhs[j]) <= target) return end(CycleEnd::target_met, j);
        }
        if (!std::isfinite(ww + uu)) return end(CycleEnd::overflow, j);
        // A w that loses nearly all its length to the second pass was only rounding error.
        if (uu == 0 || w_length * w_length <= std::sqrt(rounding) * ww) return end(CycleEnd::exhausted, j);

        double *h = hessenberg + triangle(j), *w = mix + triangle(j);
        for (int i = 0; i < j; ++i) {
            coefficients[2 * std::size_t(i)] = w[i] = with_w(i);
            coefficients[2 * std::size_t(i) + 1] = h[i] = with_u(i);
        }
        w[j] = w_length;
        h[j] = (with_u(j) - wu_known) / w_length;
        // What is left of u, by Pythagoras. The margin covers the cancellation, so the foreseen
        // residual errs high, and a cycle may end on it without another pass over the basis.
        const double left = uu - uu_known - h[j] * h[j];
        const double u_length = std::sqrt((left > 0 ? left : 0) + 16 * rounding * uu);

        const double estimate = foreseen_residual(u_length);
        // With exact factors, the first step's residual is smaller than that margin lets the estimate show.
        // The true residual after the cycle measures it, and costs less than another step.
        const bool is_met = estimate <= target || (j == 0 && estimate <= 3e-7 * rhs[0]);
        if (is_met || j + 1 == steps || *end_request() > 0) {
            for (int i = 0; i <= j; ++i) w[i] = i == j ? 1 : 0;  // no update follows, so w stays as it is
            if (!finish_column(j, u_length)) return end(CycleEnd::exhausted, j);
            return end(is_met ? CycleEnd::target_met : CycleEnd::out_of_steps, j + 1);
        }
        double* last = coefficients + 2 * std::size_t(j);
        last[0] = 1 / w_length;
        last[1] = h[j];
        last[2] = 1 / u_length;
        *next_scale = u_length;
        return {estimate, j + 1, CycleEnd::not_yet};
    }
};

}  // namespace krylith
