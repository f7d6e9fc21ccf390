// Krylith beside KLU, under CVODE, IDA and KINSOL.

#include <cstdio>
#include <functional>

#include <cvode/cvode.h>
#include <ida/ida.h>
#include <kinsol/kinsol.h>

#include "../support/required.hpp"
#include "reactor_model.hpp"
#include "support.hpp"

namespace {

constexpr double rtol = 1e-6, atol = 1e-9;
constexpr int n = reactor::unknowns;

struct Outcome {
    int flag = 0;
    std::string error;
    long steps = 0, iterations = 0, linear_failures = 0, newton_failures = 0;
    std::vector<std::vector<double>> states;

    void record(N_Vector y) { states.emplace_back(values(y).begin(), values(y).end()); }
};

// The worst root mean square difference at any time, in units of the integration tolerance.
double distance(const Outcome& run, const Outcome& reference) {
    EXPECT_EQ(run.states.size(), reference.states.size());
    double worst = 0;
    for (std::size_t t = 0; t < run.states.size(); ++t) {
        const std::vector<double>&got = run.states[t], &expected = reference.states.at(t);
        double sum = 0;
        for (std::size_t i = 0; i < got.size(); ++i)
            sum += std::pow((got[i] - expected[i]) / (rtol * std::abs(expected[i]) + atol), 2);
        if (std::isnan(sum)) return sum;
        worst = std::max(worst, std::sqrt(sum / got.size()));
    }
    return worst;
}

void reactor_jacobian(N_Vector y, SUNMatrix J) {
    reactor::jacobian(0, y, nullptr, J, nullptr, nullptr, nullptr, nullptr);
}

struct Reactor {
    const char* options = "";
    int type = CSR_MAT;
    double tightening = 1;
    std::function<void(SUNMatrix)> after_jacobian = {};
    SUNMatrix by_rows = nullptr;
};

Outcome under_cvode(Reactor model) {
    Objects objects;
    N_Vector y = objects.vector(n, 0);
    reactor::start(y);
    SUNMatrix J = objects.matrix(n, reactor::entries, model.type);
    model.by_rows = objects.matrix(n, reactor::entries);
    SUNLinearSolver solver = objects.solver(y, J, model.options);
    void* cvode = objects.own(CVodeCreate(CV_BDF, objects.context), [](void* it) { CVodeFree(&it); });
    CVodeInit(cvode, reactor::rates, 0, y);
    CVodeSStolerances(cvode, rtol * model.tightening, atol * model.tightening);
    CVodeSetMaxNumSteps(cvode, 100000);
    CVodeSetUserData(cvode, &model);
    CVodeSetLinearSolver(cvode, solver, J);
    CVodeSetJacFn(cvode, [](double, N_Vector at, N_Vector, SUNMatrix out, void* user, auto...) {
        const Reactor& it = *static_cast<Reactor*>(user);
        reactor_jacobian(at, it.by_rows);
        if (it.after_jacobian) it.after_jacobian(it.by_rows);
        if (it.type == CSR_MAT) return SUNMatCopy(it.by_rows, out);
        SUNMatrix by_columns = nullptr;
        SUNSparseMatrix_ToCSC(it.by_rows, &by_columns);
        const int flag = SUNMatCopy(by_columns, out);
        SUNMatDestroy(by_columns);
        return flag;
    });
    Outcome run;
    for (double time = 0; time < 30 && run.flag == 0; run.record(y))
        run.flag = CVode(cvode, time + 3, y, &time, CV_NORMAL);
    run.error = SUNLinSol_KrylithLastError(solver);
    CVodeGetNumSteps(cvode, &run.steps);
    CVodeGetNumLinIters(cvode, &run.iterations);
    CVodeGetNumLinConvFails(cvode, &run.linear_failures);
    CVodeGetNumNonlinSolvConvFails(cvode, &run.newton_failures);
    return run;
}

const Outcome& exact_reactor() {
    static const Outcome run = under_cvode({.options = klu, .tightening = 1e-4});
    return run;
}

// The tolerance bounds each step's error, so a run ends some tolerances from the exact solution, and the
// yardstick is how far KLU's does. Rounding alone moves one run's steps by several per cent.
void expect_as_good(const Outcome& run, const Outcome& direct, const Outcome& exact,
                    double more_steps = 1.25) {
    ASSERT_EQ(direct.flag, 0);
    ASSERT_EQ(run.flag, 0);
    EXPECT_LE(distance(run, exact), 4 * std::max(1.0, distance(direct, exact)));
    EXPECT_LE(run.steps, more_steps * direct.steps);
    EXPECT_GT(run.iterations, 0);
}

void expect_as_good_as_klu(const Outcome& run, double more_steps = 1.25) {
    static const Outcome direct = under_cvode({.options = klu});
    expect_as_good(run, direct, exact_reactor(), more_steps);
}

TEST(Cvode, ReactorAgreesWithKluInAsFewSteps) {
    // Over three tolerances, which evens out the luck of a single run.
    const auto steps_and_error = [](const char* options) {
        double steps = 0, error = 0;
        for (const double tightening : {1.0, 0.3, 0.1}) {
            const Outcome run = under_cvode({.options = options, .tightening = tightening});
            EXPECT_EQ(run.flag, 0);
            EXPECT_EQ(run.linear_failures, 0);
            steps += run.steps;
            error += distance(run, exact_reactor()) / tightening / 3;
        }
        std::printf("'%s': %g steps, %.1f tolerances from exact\n", options ? options : "KLU", steps, error);
        return std::pair{steps, error};
    };
    const auto [klu_steps, klu_error] = steps_and_error(klu);
    for (const char* options :
         {"", "--precond ilu0", "--precond block-jacobi --block-size 5", "--precond jacobi"}) {
        const auto [steps, error] = steps_and_error(options);
        EXPECT_LE(steps, 1.1 * klu_steps) << options;
        EXPECT_LE(error, 2 * klu_error) << options;
    }
}

TEST(Cvode, SolvesOnAGpuOrStopsForWantOfOne) {
    const Outcome run = under_cvode({.options = "--device gpu --precond ilu0"});
    if (run.error.find("a GPU was asked for") != std::string::npos) {
        EXPECT_EQ(run.flag, CV_LSETUP_FAIL);
        return krylith::test::skip_without_gpu(run.error);
    }
    expect_as_good_as_klu(run);
}

TEST(Cvode, TakesCsc) { expect_as_good_as_klu(under_cvode({.type = CSC_MAT})); }

TEST(Cvode, TakesAJacobianWhosePatternChanges) {
    std::vector<sunindextype> counts;
    const auto drop_small = [&](SUNMatrix J) {
        sunindextype kept = 0;
        for (sunindextype i = 0, k = 0; i < n; SM_INDEXPTRS_S(J)[++i] = kept)
            for (; k < SM_INDEXPTRS_S(J)[i + 1]; ++k)
                if (std::abs(SM_DATA_S(J)[k]) > 1e-6) {
                    SM_INDEXVALS_S(J)[kept] = SM_INDEXVALS_S(J)[k];
                    SM_DATA_S(J)[kept++] = SM_DATA_S(J)[k];
                }
        counts.push_back(kept);
    };
    expect_as_good_as_klu(under_cvode({.after_jacobian = drop_small}));
    EXPECT_THAT(counts, testing::Contains(testing::Ne(counts.at(0))));
}

TEST(Cvode, RecoversWithShorterStepsFromSolvesThatFail) {
    const Outcome run = under_cvode({.options = "--precond block-jacobi --block-size 5 --max-iters 6"});
    expect_as_good_as_klu(run, 20);
    EXPECT_GT(run.linear_failures, 0);
}

TEST(Cvode, RecoversFromAJacobianWithNaN) {
    int calls = 0;
    const Outcome run = under_cvode({.after_jacobian = [&](SUNMatrix J) {
        if (++calls == 3) SM_DATA_S(J)[7] = NAN;
    }});
    expect_as_good_as_klu(run);
    EXPECT_GT(calls, 3);
    EXPECT_GT(run.newton_failures, 0);
}

TEST(Cvode, StopsOnBadInput) {
    const Outcome run = under_cvode({.options = "--method cg"});
    EXPECT_THAT(run.flag, testing::AnyOf(CV_LSETUP_FAIL, CV_LSOLVE_FAIL));
    EXPECT_THAT(run.error, testing::HasSubstr("symmetric"));
}

TEST(Cvode, ExampleGivesTheStoredReference) {
    const std::unique_ptr<FILE, int (*)(FILE*)> output(popen("\"$KRYLITH_REACTOR\"", "r"), pclose);
    const std::unique_ptr<FILE, int (*)(FILE*)> stored(std::fopen(KRYLITH_REFERENCE, "r"), std::fclose);
    const auto numbers = [](FILE* csv) {
        std::vector<double> found;
        if (csv != nullptr && std::fscanf(csv, "%*s") == 0)
            for (double value = 0; std::fscanf(csv, "%lf,", &value) == 1;) found.push_back(value);
        return found;
    };
    const std::vector<double> got = numbers(output.get()), expected = numbers(stored.get());
    ASSERT_EQ(expected.size(), 15U * 7);
    ASSERT_EQ(got.size(), expected.size());
    for (std::size_t i = 0; i < got.size(); ++i)
        EXPECT_NEAR(got[i], expected[i], 1e-5 * std::abs(expected[i]) + 1e-8) << "value " << i;
}

// A system of equations F(y, y') = 0, each times `factor`.
struct Dae {
    std::vector<double> y, slope, times;
    int entries;
    void (*residual)(N_Vector y, N_Vector slope, N_Vector F);
    void (*jacobian)(double cj, N_Vector y, SUNMatrix J);
    double factor = 1;
};

Outcome under_ida(Dae dae, const char* options, double factor = 1, double tightening = 1) {
    dae.factor = factor;
    Objects objects;
    N_Vector y = objects.vector(dae.y), slope = objects.vector(dae.slope);
    SUNMatrix J = objects.matrix(static_cast<int>(dae.y.size()), dae.entries);
    SUNLinearSolver solver = objects.solver(y, J, options);
    void* ida = objects.own(IDACreate(objects.context), [](void* it) { IDAFree(&it); });
    const IDAResFn residual = [](double, N_Vector at, N_Vector at_slope, N_Vector F, void* user) {
        static_cast<Dae*>(user)->residual(at, at_slope, F);
        N_VScale(static_cast<Dae*>(user)->factor, F, F);
        return 0;
    };
    IDAInit(ida, residual, 0, y, slope);
    IDASStolerances(ida, rtol * tightening, atol * tightening);
    IDASetMaxNumSteps(ida, 100000);
    IDASetUserData(ida, &dae);
    IDASetLinearSolver(ida, solver, J);
    IDASetJacFn(ida,
                [](double, double cj, N_Vector at, N_Vector, N_Vector, SUNMatrix out, void* user, auto...) {
                    static_cast<Dae*>(user)->jacobian(cj, at, out);
                    for (sunindextype k = 0; k < SM_INDEXPTRS_S(out)[SM_NP_S(out)]; ++k)
                        SM_DATA_S(out)[k] *= static_cast<Dae*>(user)->factor;
                    return 0;
                });
    Outcome run;
    for (double time : dae.times) {
        if (run.flag == 0) run.flag = IDASolve(ida, time, &time, y, slope, IDA_NORMAL);
        run.record(y);
    }
    IDAGetNumSteps(ida, &run.steps);
    IDAGetNumLinIters(ida, &run.iterations);
    IDAGetNumLinConvFails(ida, &run.linear_failures);
    return run;
}

// Robertson's kinetics, with the mass balance in place of the third rate.
Dae robertson() {
    const auto residual = [](N_Vector at, N_Vector slope, N_Vector F) {
        const std::span<double> y = values(at), dy = values(slope);
        const double net = 0.04 * y[0] - 1e4 * y[1] * y[2];
        values(F)[0] = dy[0] + net;
        values(F)[1] = dy[1] - net + 3e7 * y[1] * y[1];
        values(F)[2] = y[0] + y[1] + y[2] - 1;
    };
    const auto jacobian = [](double cj, N_Vector at, SUNMatrix J) {
        const std::span<double> y = values(at);
        const double rows[3][3] = {{cj + 0.04, -1e4 * y[2], -1e4 * y[1]},
                                   {-0.04, cj + 1e4 * y[2] + 6e7 * y[1], 1e4 * y[1]},
                                   {1, 1, 1}};
        for (int k = 0; k < 9; ++k) {
            SM_INDEXPTRS_S(J)[k / 3 + 1] = k + 1;
            SM_INDEXVALS_S(J)[k] = k % 3;
            SM_DATA_S(J)[k] = rows[k / 3][k % 3];
        }
    };
    return {{1, 0, 0}, {-0.04, 0.04, 0}, {1, 1e2, 1e4, 1e6, 1e8}, 9, residual, jacobian};
}

Dae implicit_reactor() {
    const auto residual = [](N_Vector y, N_Vector slope, N_Vector F) {
        reactor::rates(0, y, F, nullptr);
        N_VLinearSum(1, slope, -1, F, F);
    };
    const auto jacobian = [](double cj, N_Vector y, SUNMatrix J) {
        reactor_jacobian(y, J);
        SUNMatScaleAddI(-1 / cj, J);
        for (sunindextype k = 0; k < SM_INDEXPTRS_S(J)[n]; ++k) SM_DATA_S(J)[k] *= cj;
    };
    Objects objects;
    N_Vector y = objects.vector(n, 0), slope = objects.vector(n, 0);
    reactor::start(y);
    reactor::rates(0, y, slope, nullptr);
    return {{values(y).begin(), values(y).end()},
            {values(slope).begin(), values(slope).end()},
            {3, 6, 9, 12, 15, 18, 21, 24, 27, 30},
            reactor::entries,
            residual,
            jacobian};
}

// IDA's tolerance takes no account of the factor.
TEST(Ida, AgreesWithKluHoweverTheEquationsAreScaled) {
    const Outcome direct = under_ida(robertson(), klu), exact = under_ida(robertson(), klu, 1, 1e-4);
    for (const double factor : {1.0, 1e-12, 1e12}) {
        SCOPED_TRACE(factor);
        expect_as_good(under_ida(robertson(), "", factor), direct, exact);
    }
}

TEST(Ida, ReactorAgreesWithKluAndRecoversFromSolvesThatFail) {
    const Dae dae = implicit_reactor();
    const Outcome direct = under_ida(dae, klu);
    const double more_steps = 1.5;  // compiler flags alone have put a run a quarter over KLU's
    expect_as_good(under_ida(dae, ""), direct, exact_reactor(), more_steps);
    expect_as_good(under_ida(dae, "--precond block-jacobi --block-size 5", 1e-12), direct, exact_reactor(),
                   more_steps);
    const Outcome failing = under_ida(dae, "--precond block-jacobi --block-size 5 --max-iters 8");
    expect_as_good(failing, direct, exact_reactor(), 20);
    EXPECT_GT(failing.linear_failures, 0);
}

// The reactor's steady state, from its state after 6 s.
Outcome under_kinsol(const char* options, int strategy, long steps_per_jacobian) {
    Objects objects;
    N_Vector y = objects.vector(exact_reactor().states.at(1)), scale = objects.vector(n, 1e-3);
    SUNMatrix J = objects.matrix(n, reactor::entries);
    SUNLinearSolver solver = objects.solver(y, J, options);
    void* kinsol = objects.own(KINCreate(objects.context), [](void* it) { KINFree(&it); });
    KINInit(
        kinsol, [](N_Vector at, N_Vector F, void*) { return reactor::rates(0, at, F, nullptr); }, y);
    KINSetFuncNormTol(kinsol, 1e-12);
    KINSetScaledStepTol(kinsol, 1e-15);
    KINSetMaxSetupCalls(kinsol, steps_per_jacobian);
    KINSetLinearSolver(kinsol, solver, J);
    KINSetJacFn(kinsol, [](N_Vector at, N_Vector, SUNMatrix out, auto...) {
        reactor_jacobian(at, out);
        return 0;
    });
    Outcome run;
    run.flag = KINSol(kinsol, y, strategy, scale, scale);
    run.record(y);
    KINGetNumNonlinSolvIters(kinsol, &run.steps);
    KINGetNumLinIters(kinsol, &run.iterations);
    return run;
}

TEST(Kinsol, FindsTheSteadyStateThatKluDoes) {
    const Outcome direct = under_kinsol(klu, KIN_LINESEARCH, 1);
    ASSERT_EQ(direct.flag, KIN_SUCCESS);
    for (const char* options : {"", "--precond ilu0", "--precond block-jacobi --block-size 5 --restart 200"})
        for (const int strategy : {KIN_NONE, KIN_LINESEARCH})
            for (const long steps_per_jacobian : {1, 10}) {
                SCOPED_TRACE(testing::Message() << options << ", " << strategy << ", " << steps_per_jacobian);
                const Outcome run = under_kinsol(options, strategy, steps_per_jacobian);
                EXPECT_EQ(run.flag, KIN_SUCCESS);
                EXPECT_LE(distance(run, direct), 1);
                if (steps_per_jacobian == 1) {
                    EXPECT_LE(run.steps, direct.steps + 2);
                }
            }
}

TEST(Kinsol, ReportsASolveThatFailsWithAFreshJacobian) {
    EXPECT_EQ(under_kinsol("--precond none --max-iters 2", KIN_LINESEARCH, 1).flag, KIN_LINSOLV_NO_RECOVERY);
}

}  // namespace
