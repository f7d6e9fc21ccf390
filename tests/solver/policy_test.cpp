#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <krylith/error.hpp>

#include "solver/option_table.hpp"
#include "solver/policy/costs.hpp"
#include "solver/policy/escalation.hpp"
#include "solver/policy/refresh_policy.hpp"

// The rules for what to try, when to move on and what to keep. No matrix is built, and nothing is solved.
namespace krylith::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr Diagonal best_diagonal{.largest_entry = 1, .is_diffusive = true},
    fair_diagonal{.largest_entry = 1.5};
constexpr MatrixFacts transport_facts{1'000'000, 5'000'000, 1, best_diagonal};
constexpr MatrixFacts flowsheet_facts{20'000, 80'000}, small_flowsheet_facts{4000, 80'000};

Settings settings_from(const char* text) {
    Settings settings;
    set_options(settings, text);
    return settings;
}

// Such as "amg/single" and "lu+matching".
std::vector<std::string> names_for(const MatrixFacts& A, const char* options = "") {
    std::vector<std::string> names;
    for (const Choice& choice : choices_for(A, settings_from(options)))
        names.push_back(choice.method().method +
                        (choice.method().is_on("single-precision") ? "/single" : "") +
                        (choice.description.is_on("matching") ? "+matching" : ""));
    return names;
}

TEST(Choices, LargeTransportStartsWithMultigrid) {
    EXPECT_THAT(names_for(transport_facts),
                ElementsAre("amg/single", "fields", "ilu0", "lu", "ilut", "lu", "ilut", "jacobi"));
}

TEST(Choices, MultigridFollowsIlu0WhereEntriesDoNotOpposeTheDiagonal) {
    EXPECT_THAT(names_for({6400, 32'000, 1, fair_diagonal}),
                ElementsAre("lu+matching", "fields", "ilu0", "amg/single", "lu+matching", "ilut+matching",
                            "lu+matching", "ilut+matching", "jacobi"));
}

TEST(Choices, AWeakDiagonalIsMatchedAndNeverCoarsened) {
    EXPECT_THAT(names_for(flowsheet_facts),
                ElementsAre("lu+matching", "fields", "ilu0+matching", "ilut+matching", "lu+matching",
                            "ilut+matching", "none"));
    const std::vector<Choice> choices = choices_for(flowsheet_facts, {});
    EXPECT_TRUE(choices[0].is_probe);
    EXPECT_GE(choices[0].method().number("most-flops"), 3e4 * 80'000);
    EXPECT_EQ(choices[5].method().number("fill"), 10);
    EXPECT_EQ(choices[5].restart, 120);
    EXPECT_FALSE(choices[5].patience);
}

TEST(Choices, ALargeMatrixIsAnalysedBeforeItIsMatched) {
    for (const Diagonal& weak : {Diagonal{}, Diagonal{.largest_entry = 1e8}})
        EXPECT_THAT(names_for({1'000'000, 9'000'000, 1, weak}),
                    ElementsAre("fields", "lu+matching", "ilu0+matching", "lu+matching", "ilut+matching",
                                "lu+matching", "ilut+matching", "none"));
}

TEST(Choices, ExactFactorsComeFirstAtAnySizeIfTheyLookCheapest) {
    for (const GlobalIndex rows : {200'000, 20'000'000}) {
        const auto n = static_cast<double>(rows);
        MatrixFacts A{rows, 3 * rows, 1, best_diagonal};
        EXPECT_TRUE(depends_on_shape(A, {}));
        A.shape = {8 * n, 12 * n};
        EXPECT_EQ(names_for(A).front(), "lu");
        EXPECT_EQ(names_for(A, "lu-memory 0.001").front(), "amg/single");
        A.shape = {15 * n * std::cbrt(n), 15 * n * n};
        EXPECT_EQ(names_for(A).front(), "amg/single");
    }
}

TEST(Choices, TheShapeIsNotSampledWhereNoShapeWouldBeatMultigrid) {
    MatrixFacts A = transport_facts;
    A.resources.has_gpu = true;
    EXPECT_FALSE(depends_on_shape(A, {}));
}

TEST(Choices, FactorsThatTakeMinutesAreOnlyMadeIfThatCanBeAnnounced) {
    const auto seconds_allowed = [](const MatrixFacts& A) {
        double flops = 0;
        for (const Choice& choice : choices_for(A, {}))
            if (choice.is_exact) flops = std::max(flops, choice.method().number("most-flops"));
        return flops / flops_within(1, A.resources);
    };
    for (const GlobalIndex rows : {100'000, 10'000'000}) {
        MatrixFacts A{rows, 19 * rows};
        EXPECT_LE(seconds_allowed(A), patient_seconds * 1.001);
        A.resources.announces_long_work = true;
        EXPECT_GT(seconds_allowed(A), 10 * patient_seconds);
    }
}

TEST(Choices, LargeCellsAreInvertedBeforeAnythingIsMatched) {
    EXPECT_EQ(names_for({1'000'000, 57'000'000, 54, {.largest_entry = 1e8}}).front(), "block-jacobi");
    EXPECT_EQ(names_for({1'000'000, 57'000'000, 9, {.largest_entry = 1e8}}).front(), "fields");
}

TEST(Choices, CellsTooLargeToCoarsenAreInvertedEvenIfTheyLookLikeTransport) {
    const auto first_two = [](int block_size) {
        std::vector<std::string> names = names_for({1'000'000, 30'000'000, block_size, best_diagonal});
        names.resize(2);
        return names;
    };
    EXPECT_THAT(first_two(100), ElementsAre("block-jacobi", "amg/single"));
    EXPECT_THAT(first_two(20), ElementsAre("amg/single", "block-jacobi"));
}

TEST(Choices, FieldsComeBeforeExactFactorsOnAMeshButNotOnAChain) {
    MatrixFacts A{1'000'000, 10'000'000};
    A.resources.has_gpu = true;
    A.shape = {6e7, 5e8};
    EXPECT_EQ(names_for(A).front(), "lu+matching");
    A.shape = {3e8, 5e11};
    EXPECT_EQ(names_for(A).front(), "fields");
}

TEST(Choices, WhatCannotBeGatheredIsNotFactorisedExactly) {
    EXPECT_THAT(names_for({100, 500, 1, fair_diagonal, false}),
                ElementsAre("ilu0", "ilut", "ilut", "jacobi"));
}

TEST(Choices, CgGetsNothingUnsymmetric) {
    EXPECT_THAT(names_for(flowsheet_facts, "method cg"),
                ElementsAre("lu+matching", "ilu0", "lu+matching", "ilu0"));
}

TEST(Choices, ReproducibleOnesAreAllReproducible) {
    const MatrixFacts blocks{1'000'000, 25'000'000, 5, best_diagonal};
    EXPECT_THAT(names_for(blocks, "reproducible"), ElementsAre("block-jacobi", "lu", "block-jacobi"));
}

TEST(Choices, ANamedOneIsNeverSwapped) {
    for (const Factory& factory : factories()) {
        Settings named;
        named.preconditioner = factory.name;
        for (const MatrixFacts& A : {transport_facts, flowsheet_facts, {100, 500, 1, fair_diagonal}})
            for (const Choice& choice : choices_for(A, named))
                EXPECT_EQ(choice.method().method, factory.name);
    }
}

TEST(Choices, AGpuCoarsensASmallGridSoonerThanItFactorisesIt) {
    MatrixFacts grid{10'000, 150'000, 1, best_diagonal};
    grid.shape = {.factor_entries = 1e6, .factor_flops = 1e8};
    grid.resources.has_gpu = true;
    EXPECT_EQ(names_for(grid).front(), "amg/single");
}

TEST(Choices, SinglePrecisionNeedsAnEvenDiagonal) {
    EXPECT_THAT(names_for(transport_facts, "precond amg"), ElementsAre("amg/single", "amg"));
    EXPECT_THAT(names_for(transport_facts, "precond amg amg.smoother chebyshev"),
                ElementsAre("amg/single", "amg"));
    MatrixFacts jumps = transport_facts;
    jumps.diagonal.spread = 1e6;
    EXPECT_THAT(names_for(jumps, "precond amg"), ElementsAre("amg"));
}

TEST(Descriptions, TakeTheOptionsOfTheirPartsByDottedNames) {
    const Settings settings = settings_from(
        "--amg.strength 0.5 --AMG.Smoother=Chebyshev amg.smoother.degree=3 --chebyshev.degree 5");
    const Description amg = described("amg", settings.of_parts);
    EXPECT_EQ(amg.number("strength"), 0.5);
    EXPECT_EQ(amg.number("coarsest-rows"), 80);
    EXPECT_EQ(amg.parts.at(0), (Description{"chebyshev", {{"degree", 3.0}}}));
    EXPECT_EQ(described("chebyshev", settings.of_parts).number("degree"), 5);
    EXPECT_EQ(settings_from(options_text(settings).c_str()).of_parts, settings.of_parts);
    EXPECT_TRUE(settings_from("chebyshev.degree 5 chebyshev.degree auto").of_parts.empty());
}

TEST(Descriptions, RefuseWhatAPartDoesNotTake) {
    for (const auto& [text, message] :
         {std::pair{"amg.strength 2", "amg.strength takes a number from 0 to 1"},
          {"amg.smoother lu", "jacobi|block-jacobi|chebyshev, not 'lu'"},
          {"amg.smoother.degree 1.5", "a whole number from 1"},
          {"amg.colour red", "'amg.colour' is not an option"},
          {"precond transformed", "precond takes one of"}}) {
        const auto parse = [options = text] { settings_from(options); };
        EXPECT_THAT(parse, testing::ThrowsMessage<Error>(HasSubstr(message)));
    }
}

TEST(Descriptions, CostWhatTheirPartsDoToo) {
    const MatrixSize size{1e6, 5e6};
    const auto bytes = [&](const char* options) {
        return estimate(size, described("amg", settings_from(options).of_parts)).on_device;
    };
    EXPECT_GT(bytes("amg.smoother chebyshev"), bytes(""));
    EXPECT_GT(estimate(size, choices_for(flowsheet_facts, {})[1].description).on_device,
              estimate(size, described("ilu0")).on_device);
}

Escalation escalation_for(const MatrixFacts& A, const char* options = "") {
    const Settings settings = settings_from(options);
    return {choices_for(A, settings), settings.is_automatic()};
}

std::string told(const Escalation& escalation, bool is_built = true) {
    Result result;
    escalation.describe(is_built, result);
    return result.choice;
}

TEST(Escalating, RecordsWhatFailedButNotAProbe) {
    Escalation escalation = escalation_for(small_flowsheet_facts);
    escalation.note_built("it would take too long");
    escalation.note_built("");
    escalation.note_stalled(120);
    escalation.note_built("it would take too long");
    escalation.note_built("its factors are unstable");
    EXPECT_TRUE(escalation.passed_over_exact());
    escalation.note_built("");
    EXPECT_FALSE(escalation.passed_over_exact());
    EXPECT_EQ(
        told(escalation),
        "ilu0 stalled after 120 iterations; ilut was no use: its factors are unstable; lu after matching, "
        "since incomplete factors failed");
    escalation.note_new_values();
    EXPECT_EQ(told(escalation), "lu after matching, since incomplete factors failed");
}

TEST(Escalating, MakesExactFactorsOnce) {
    Escalation escalation = escalation_for(small_flowsheet_facts);
    std::vector<std::string> tried;
    for (; escalation.current() != nullptr; escalation.note_stalled(1)) {
        tried.push_back(escalation.current()->method().method);
        escalation.note_built("");
    }
    EXPECT_THAT(tried, ElementsAre("lu", "ilu0", "ilut", "ilut", "none"));
}

TEST(Escalating, DoesNotCallExactFactorsSlowOnceTheyAreMade) {
    Escalation escalation = escalation_for(small_flowsheet_facts);
    escalation.note_built("");
    escalation.note_stalled(12);
    escalation.note_built("");
    EXPECT_EQ(told(escalation),
              "lu stalled after 12 iterations; ilu0 after matching, since exact factors did not suffice");
}

TEST(Escalating, StopsAtStrongFactorsOfAStructurallySingularMatrix) {
    Escalation escalation = escalation_for(small_flowsheet_facts);
    escalation.note_built("it would take too long", {true, "row 3 is empty"});
    escalation.note_built("");
    EXPECT_TRUE(escalation.has_stronger());
    escalation.note_stalled(30);
    escalation.note_built("");
    EXPECT_FALSE(escalation.has_stronger());
    EXPECT_EQ(escalation.singularity().deficiency, "row 3 is empty");
}

TEST(Escalating, BearsAnErrorOnlyFromAutosMultigridAndFieldsOrOnceThereIsAnIterate) {
    EXPECT_FALSE(escalation_for(transport_facts, "precond amg").tolerates_error());
    Escalation escalation = escalation_for(transport_facts);
    EXPECT_TRUE(escalation.tolerates_error());
    escalation.note_built("out of memory");
    EXPECT_TRUE(escalation.tolerates_error());
    escalation.note_built("it found no fields");
    EXPECT_FALSE(escalation.tolerates_error());
    escalation.note_stalled(30);
    EXPECT_TRUE(escalation.tolerates_error());
}

TEST(Escalating, SaysTheSameFlawOnceWhenNothingIsLeft) {
    Escalation escalation = escalation_for(transport_facts, "precond amg");
    EXPECT_EQ(told(escalation, false), "amg, whose set-up was stopped");
    escalation.note_built("coarsening stalled");
    EXPECT_EQ(told(escalation), "amg was no use: coarsening stalled; amg in double precision");
    escalation.note_built("coarsening stalled");
    EXPECT_EQ(escalation.current(), nullptr);
    EXPECT_EQ(told(escalation, false), "amg was no use: coarsening stalled");
}

TEST(Escalating, KeepsItsPlaceOnlyIfNewValuesWouldGetTheSame) {
    Escalation escalation = escalation_for(transport_facts);
    EXPECT_TRUE(escalation.replan(choices_for(transport_facts, {})));
    MatrixFacts jumps = transport_facts;
    jumps.diagonal.spread = 1e6;
    EXPECT_FALSE(escalation.replan(choices_for(jumps, {})));
}

// A refresh costs 10 iterations, and a new preconditioner takes 2 for each digit.
RefreshPolicy after_first_solve(double refresh_cost = 10) {
    RefreshPolicy policy;
    policy.note_analysed(refresh_cost);
    policy.observe({.iterations = 20, .digits = 10});
    return policy;
}

// One step of a sequence: K for kept, R for refreshed, and A for analysed anew.
char take_step(RefreshPolicy& policy, int if_kept, int if_refreshed = 20) {
    const Reuse reuse = policy.choose(Reuse::automatic);
    if (reuse == Reuse::nothing) return 'A';
    if (reuse == Reuse::analysis) policy.note_refreshed();
    policy.observe({.iterations = reuse == Reuse::analysis ? if_refreshed : if_kept, .digits = 10});
    return reuse == Reuse::analysis ? 'R' : 'K';
}

std::string take_steps(RefreshPolicy policy, int count, int if_kept, int if_refreshed = 20) {
    std::string steps;
    for (int k = 0; k < count; ++k) steps += take_step(policy, if_kept, if_refreshed);
    return steps;
}

TEST(Refreshing, KeepsWhatLosesNothing) { EXPECT_EQ(take_steps(after_first_solve(), 6, 20), "KKKKKK"); }

TEST(Refreshing, RefreshesOnceTheLossPassesItsCost) {
    EXPECT_EQ(take_steps(after_first_solve(), 8, 24), "KKKRKKKR");
}

TEST(Refreshing, TriesKeepingEverMoreRarelyWhereItNeverPays) {
    EXPECT_EQ(take_steps(after_first_solve(), 18, 40), "KRRKRRRRKRRRRRRRRK");
}

TEST(Refreshing, AlwaysRefreshesWhatIsCheap) { EXPECT_EQ(take_steps(after_first_solve(0.5), 4, 20), "RRRR"); }

TEST(Refreshing, AnalysesAnewOnceRefreshesNoLongerHelp) {
    EXPECT_EQ(take_steps(after_first_solve(0.5), 4, 20, 30), "RRRA");
}

TEST(Refreshing, AnalysesAnewAfterAFailureUnlessToldOtherwise) {
    RefreshPolicy policy = after_first_solve();
    policy.observe({.iterations = 20, .digits = 1, .has_failed = true});
    EXPECT_EQ(policy.choose(Reuse::preconditioner), Reuse::preconditioner);
    EXPECT_EQ(policy.allowance(10, 1000), std::nullopt);
    EXPECT_EQ(policy.choose(Reuse::automatic), Reuse::nothing);
}

TEST(Refreshing, AllowsAnOldPreconditionerTheCostOfANewOne) {
    RefreshPolicy policy = after_first_solve();
    EXPECT_EQ(policy.allowance(8, 1000), std::nullopt);
    EXPECT_FALSE(policy.should_renew({.is_unfinished = true}));
    policy.choose(Reuse::automatic);
    EXPECT_EQ(policy.allowance(8, 1000), 2 * 8 + 10);
    EXPECT_EQ(policy.allowance(8, 20), 10);
    EXPECT_FALSE(policy.should_renew({}));
    EXPECT_TRUE(policy.should_renew({.is_unfinished = true, .at_rounding_level = true}));
    policy.note_refreshed();
    EXPECT_EQ(policy.allowance(8, 1000), 2 * 8 + 3 * 10 + 20);
    EXPECT_TRUE(policy.should_renew({.is_unfinished = true}));
    EXPECT_FALSE(policy.should_renew({.is_unfinished = true, .at_rounding_level = true}));
}

}  // namespace
}  // namespace krylith::test
