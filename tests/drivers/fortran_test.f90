module fortran_test_support
    use, intrinsic :: iso_fortran_env, only: dp => real64, int64
    use krylith
    implicit none
    integer :: failures = 0, fail_with = 0
    type(krylith_solver) :: inner
contains
    subroutine expect(condition, what)
        logical, intent(in) :: condition
        character(*), intent(in) :: what
        character(:), allocatable :: error
        if (condition) return
        failures = failures + 1
        error = krylith_last_error()
        print "(4a)", "FAILED: ", what, "; the last error is: ", error
    end subroutine

    subroutine expect_refused(status, text)
        integer, intent(in) :: status
        character(*), intent(in) :: text
        call expect(status == KRYLITH_BAD_INPUT, "status of: "//text)
        call expect(index(krylith_last_error(), text) > 0, text)
    end subroutine

    subroutine multiply(x, y, status)
        real(dp), intent(in) :: x(:)
        real(dp), intent(out) :: y(:)
        integer, intent(out) :: status
        integer :: i
        y = x*[(i, i=1, size(x))]
        status = fail_with
    end subroutine

    subroutine solve_inner(x, y, status)
        real(dp), intent(in) :: x(:)
        real(dp), intent(out) :: y(:)
        integer, intent(out) :: status
        y = 0
        call inner%solve(x, y, status)
    end subroutine

    logical function until_third(iteration, relative_residual)
        integer, intent(in) :: iteration
        real(dp), intent(in) :: relative_residual
        call expect(relative_residual > 0 .and. relative_residual <= 1, "the monitor's residual")
        until_third = iteration < 3
    end function
end module

! Each rank has n rows of a matrix with 2 on the diagonal and 1 in the first column.
program fortran_test
    use fortran_test_support
    use mpi
    implicit none
    integer, parameter :: n = 20
    type(krylith_solver) :: solver
    integer :: row_start(n + 1), row(2*n), column(2*n), rank, ranks, status, short, i
    real(dp) :: values(2*n), b(n), x(n), wanted(n)

    call test_one_call()
    call solver%create(status, comm=MPI_COMM_WORLD)
    call expect_refused(status, "before MPI_Init")

    call MPI_Init(status)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, status)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, status)
    short = merge(1, 0, rank == ranks - 1)  ! only the last rank's arguments are wrong
    row_start = [(2*i + 1, i=0, n)]
    row = [(rank*n + i, rank*n + i, i=1, n)]
    column = [(rank*n + i, 1, i=1, n)]
    values = [(2, 1, i=1, n)]
    wanted = row(::2)
    b = 2*wanted + 1

    call test_forms()
    call test_hints()
    call test_sequence()
    call test_bad_input()
    call test_callbacks()

    call MPI_Finalize(status)
    call solver%solve(b, x, status)
    call expect_refused(status, "after MPI_Finalize")
    call solver%destroy()
    if (failures > 0) error stop

contains

    subroutine expect_solves(what)
        character(*), intent(in) :: what
        call expect(status == KRYLITH_OK, what)
        x = 0
        call solver%solve(b, x, status)
        call expect(status == KRYLITH_OK .and. norm2(x - wanted) < 1e-5_dp, what//" solves")
    end subroutine

    subroutine test_one_call()
        character(40) :: padded
        padded = "--rtol 1D-12"
        call krylith_solve_csr([1, 3, 4], [1, 2, 2], [2d0, 1d0, 4d0], [4d0, 8d0], x(:2), status, padded)
        call expect(status == KRYLITH_OK .and. norm2(x(:2) - [1, 2]) < 1e-10_dp, "one call")
        call krylith_solve_csr([0_int64, 1_int64], [0_int64], [2d0], [6d0], x(:1), status, base=0)
        call expect(status == KRYLITH_OK .and. abs(x(1) - 3) < 1e-7_dp, "one call, in 64 bits from 0")
        call krylith_solve_csr([1, 2], [1], [2d0], [8d0], x(:2), status)
        call expect_refused(status, "size(x) is 2, but size(b) is 1")
        call expect(abs(x(1) - 3) < 1e-7_dp, "a refusal leaves x alone")
        call expect(len(krylith_last_warnings()) == 0, "one call with no warnings")
        call krylith_solve_csr([1, 3, 5], [1, 2, 1, 2], [1d0, 1d0, 1d0, 1 + 1d-14], [2d0, 2 + 1d-14], x(:2), status, &
                               "--precond lu")
        call expect(len(krylith_last_warnings()) > 0 .and. status == KRYLITH_OK, "one call with a warning")
        call expect(scan(krylith_version(), ".") > 1, "the version")
    end subroutine

    subroutine test_forms()
        call solver%create(status, comm=MPI_COMM_WORLD)
        call solver%set_csr(row_start, column, values, status)
        call expect_solves("CSR")
        call solver%set_csr(row_start - 1_int64, column - 1_int64, values, status, base=0)
        call expect_solves("CSR in 64 bits from 0")
        call solver%set_triplets(n, row(2*n:1:-1), column(2*n:1:-1), values(2*n:1:-1), status)
        call expect_solves("triplets in sections with a stride")
        call solver%set_triplets(n, row - 1_int64, column - 1_int64, values, status, base=0)
        call expect_solves("triplets in 64 bits from 0")
    end subroutine

    subroutine test_hints()
        call krylith_set_fields(solver, row(:n - short), status)
        call expect_refused(status, "fields has 19 values")
        call krylith_set_fields(solver, mod(row(::2), 2), status)
        call expect_solves("with fields")
        call krylith_set_coordinates(solver, reshape(values, [n, 2]), status)
        call expect_refused(status, "dimensions is 20")
        call krylith_set_coordinates(solver, reshape(values, [2, n]), status)
        call expect_solves("with coordinates")
    end subroutine

    subroutine test_sequence()
        real(dp) :: padded(n + 3, 2)
        call solver%update_values(2*values, status, reuse=KRYLITH_REUSE_ANALYSIS)
        padded = -1
        call solver%solve(reshape([b, 4*b], [n, 2]), padded(:n, :), status)
        call expect(status == KRYLITH_OK .and. norm2([padded(:n, :)] - [wanted/2, 2*wanted]) < 1e-5_dp, "two columns")
        call expect(all(padded(n + 1:, :) < 0), "the padding is left alone")
        call expect(solver%iterations() > 0, "iterations")
        call expect(solver%relative_residual() <= 1e-8_dp, "the residual")
        call expect(len(solver%warnings()) == 0, "no warnings")

        call solver%set_tolerance(0.0_dp, 1e9_dp, status)
        x = 0
        call solver%solve(b, x, status)
        call expect(solver%iterations() == 0, "a loose tolerance")
        call solver%set_tolerance(-1.0_dp, -1.0_dp, status)
        call solver%update_values(values, status)
        call expect_solves("the first values again")
    end subroutine

    subroutine test_bad_input()
        type(krylith_solver) :: never_created
        real(dp) :: many(n, 2)
        call solver%set_csr(row_start, column(1 + short:), values, status)
        call expect_refused(status, "size(column) is 39, but size(values) is 40")
        call solver%set_csr(row_start(:(1 - short)*(n + 1)), column, values, status)
        call expect_refused(status, "row_start is empty")
        call solver%set_csr(row_start, column - short, values, status)
        call expect_refused(status, "column")
        call solver%set_triplets(n, row(1 + short:), column, values, status)
        call expect_refused(status, "size(row) is 39")
        call solver%set_triplets(n, row, column(1 + short:), values, status)
        call expect_refused(status, "size(column) is 39")
        call solver%update_values(values(1 + short:), status)
        call expect_refused(status, "values has 39 entries")
        call solver%solve(b, x(1 + short:), status)
        call expect_refused(status, "size(x) is 19")
        call solver%solve(b(1 + short:), x(1 + short:), status)
        call expect_refused(status, "b and x have 19 rows")
        call solver%solve(spread(b, 2, 2), many(:, 1 + short:), status)
        call expect_refused(status, "size(x, 2) is 1")
        call never_created%set_monitor(until_third, status)
        call expect_refused(status, "create it first")
        call never_created%create(status, "--precond best", MPI_COMM_WORLD)
        call expect_refused(status, "precond")
        call solver%create(status, "--precond best", MPI_COMM_WORLD)
        call expect_refused(status, "precond")
        call solver%set_options("--restart 10", status)
        call expect_solves("after refusals")
    end subroutine

    subroutine test_callbacks()
        b = wanted*[(i, i=1, n)]
        call solver%create(status, "--rtol 1e-10", MPI_COMM_WORLD)
        call solver%set_operator(n, multiply, status)
        call solver%set_monitor(until_third, status)
        x = 0
        call solver%solve(b, x, status)
        call expect(status == KRYLITH_INTERRUPTED, "the monitor stops the solve")
        call solver%set_monitor(status=status)
        call expect_solves("an operator")

        fail_with = 5*short
        call solver%solve(b, x, status)
        call expect_refused(status, "multiply failed with status 5")
        fail_with = 0

        call inner%create(status, "--rtol 1e-13")
        call inner%set_operator(n, multiply, status)
        call solver%set_preconditioner(solve_inner, status)
        call expect_solves("a second solver as the preconditioner")
        call expect(solver%iterations() == 1, "which is exact")
        call inner%destroy()
    end subroutine

end program
