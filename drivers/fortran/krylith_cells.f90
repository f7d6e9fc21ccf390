! The solver for many small systems. The module krylith passes it on, and docs/cells.md is its manual.
module krylith_cells
    use krylith_c
    implicit none
    private

    integer, parameter, public :: KRYLITH_CELL_SOLVED = 0, KRYLITH_CELL_SINGULAR = 1, KRYLITH_CELL_NOT_FINITE = 2, &
                                  KRYLITH_CELL_INACCURATE = 3
    integer, parameter :: i64 = c_int64_t, dp = c_double

    ! A handle: a copy is the same solver.
    type, public :: krylith_batch_solver
        private
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: create, destroy, set_dense, set_csr, solve
        procedure, private :: update_dense, update_sparse
        generic :: update_values => update_dense, update_sparse
    end type

    interface
        integer(c_int) function c_batch_create(batch, options) bind(c, name="krylith_batch_create")
            import
            type(c_ptr), intent(out) :: batch
            character(kind=c_char), intent(in), optional :: options(*)
        end function
        subroutine c_batch_destroy(batch) bind(c, name="krylith_batch_destroy")
            import
            type(c_ptr), value :: batch
        end subroutine
        integer(c_int) function c_batch_set_dense(batch, count, size, values, by_columns, gamma) &
            bind(c, name="krylith_batch_set_dense")
            import
            type(c_ptr), value :: batch
            integer(i64), value :: count
            integer(c_int), value :: size, by_columns
            real(dp), intent(in) :: values(*)
            real(dp), intent(in), optional :: gamma
        end function
        integer(c_int) function c_batch_set_csr(batch, count, size, entries, row_start, column, values, base, gamma) &
            bind(c, name="krylith_batch_set_csr")
            import
            type(c_ptr), value :: batch
            integer(i64), value :: count
            integer(c_int), value :: size, entries, base
            integer(c_int), intent(in) :: row_start(*), column(*)
            real(dp), intent(in) :: values(*)
            real(dp), intent(in), optional :: gamma
        end function
        integer(c_int) function c_batch_update(batch, count, each, values, gamma) &
            bind(c, name="krylith_batch_update_values")
            import
            type(c_ptr), value :: batch
            integer(i64), value :: count, each
            real(dp), intent(in) :: values(*)
            real(dp), intent(in), optional :: gamma
        end function
        integer(c_int) function c_batch_solve(batch, count, size, b, x, statuses) bind(c, name="krylith_batch_solve")
            import
            type(c_ptr), value :: batch
            integer(i64), value :: count
            integer(c_int), value :: size
            real(dp), intent(in) :: b(*)
            real(dp), intent(inout) :: x(*)
            integer(c_int), intent(inout), optional :: statuses(*)
        end function
    end interface

contains

    subroutine create(self, status, options)
        class(krylith_batch_solver), intent(inout) :: self
        integer, intent(out) :: status
        character(*), intent(in), optional :: options
        type(c_ptr) :: new
        if (present(options)) status = c_batch_create(new, trim(options)//c_null_char)
        if (.not. present(options)) status = c_batch_create(new)
        if (status /= 0) return
        call self%destroy()
        self%handle = new
    end subroutine

    subroutine destroy(self)
        class(krylith_batch_solver), intent(inout) :: self
        call c_batch_destroy(self%handle)
        self%handle = c_null_ptr
    end subroutine

    ! A(:, :, k) is system k.
    subroutine set_dense(self, A, status, gamma)
        class(krylith_batch_solver), intent(inout) :: self
        real(dp), intent(in) :: A(:, :, :)
        integer, intent(out) :: status
        real(dp), intent(in), optional :: gamma
        status = check_equal(c_null_ptr, "size(A, 2)", size(A, 2, i64), "size(A, 1)", size(A, 1, i64))
        if (status == 0) status = c_batch_set_dense(self%handle, size(A, 3, i64), size(A, 1), A, 1, gamma)
    end subroutine

    ! values(:, k) are those of system k.
    subroutine set_csr(self, row_start, column, values, status, gamma, base)
        class(krylith_batch_solver), intent(inout) :: self
        integer, intent(in) :: row_start(:), column(:)
        real(dp), intent(in) :: values(:, :)
        integer, intent(out) :: status
        real(dp), intent(in), optional :: gamma
        integer, intent(in), optional :: base
        status = check_csr(c_null_ptr, size(row_start, kind=i64), size(column, kind=i64), size(values, 1, i64))
        if (status == 0) status = c_batch_set_csr(self%handle, size(values, 2, i64), size(row_start) - 1, &
            size(column), row_start, column, values, given_or(base, 1), gamma)
    end subroutine

    subroutine update_dense(self, A, status, gamma)
        class(krylith_batch_solver), intent(inout) :: self
        real(dp), intent(in) :: A(:, :, :)
        integer, intent(out) :: status
        real(dp), intent(in), optional :: gamma
        status = check_equal(c_null_ptr, "size(A, 2)", size(A, 2, i64), "size(A, 1)", size(A, 1, i64))
        if (status == 0) status = c_batch_update(self%handle, size(A, 3, i64), size(A, 1, i64)**2, A, gamma)
    end subroutine

    subroutine update_sparse(self, values, status, gamma)
        class(krylith_batch_solver), intent(inout) :: self
        real(dp), intent(in) :: values(:, :)
        integer, intent(out) :: status
        real(dp), intent(in), optional :: gamma
        status = c_batch_update(self%handle, size(values, 2, i64), size(values, 1, i64), values, gamma)
    end subroutine

    subroutine solve(self, b, x, status, statuses)
        class(krylith_batch_solver), intent(inout) :: self
        real(dp), intent(in) :: b(:, :)
        real(dp), intent(inout) :: x(:, :)
        integer, intent(out) :: status
        integer, intent(inout), optional :: statuses(:)
        status = check_shapes(c_null_ptr, shape(x, i64), shape(b, i64))
        if (status == 0 .and. present(statuses)) &
            status = check_equal(c_null_ptr, "size(statuses)", size(statuses, kind=i64), "size(b, 2)", size(b, 2, i64))
        if (status /= 0) return
        if (present(statuses)) status = c_batch_solve(self%handle, size(b, 2, i64), size(b, 1), b, x, statuses)
        if (.not. present(statuses)) status = c_batch_solve(self%handle, size(b, 2, i64), size(b, 1), b, x)
    end subroutine

end module
