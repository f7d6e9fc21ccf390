! The solver for complex systems. The module krylith passes it on, and docs/complex.md is its manual.
module krylith_complex
    use krylith_c
    implicit none
    private

    integer, parameter :: i32 = c_int32_t, i64 = c_int64_t, dp = c_double

    ! A handle: a copy is the same solver.
    type, public :: krylith_complex_solver
        private
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: create, destroy, set_options, update_values, iterations, relative_residual, warnings
        procedure, private :: set_csr_32, set_csr_64, set_triplets_32, set_triplets_64, solve_one, solve_many
        generic :: set_csr => set_csr_32, set_csr_64
        generic :: set_triplets => set_triplets_32, set_triplets_64
        generic :: solve => solve_one, solve_many
    end type

contains

    subroutine create(self, status, options, comm)
        class(krylith_complex_solver), intent(inout) :: self
        integer, intent(out) :: status
        character(*), intent(in), optional :: options
        integer, intent(in), optional :: comm
        type(c_ptr) :: new
        status = create_with(new, options, comm)
        if (status == 0) status = c_use_complex(new)
        if (status == 0) call self%destroy()
        if (status == 0) self%handle = new
        if (status /= 0) call c_destroy(new)
    end subroutine

    subroutine destroy(self)
        class(krylith_complex_solver), intent(inout) :: self
        call c_destroy(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine set_options(self, options, status)
        class(krylith_complex_solver), intent(inout) :: self
        character(*), intent(in) :: options
        integer, intent(out) :: status
        status = c_set_options(self%handle, trim(options)//c_null_char)
    end subroutine

    subroutine set_csr_32(self, row_start, column, values, status, base)
        class(krylith_complex_solver), intent(inout) :: self
        integer(i32), intent(in) :: row_start(:), column(:)
        complex(dp), intent(in) :: values(:)
        integer, intent(out) :: status
        integer, intent(in), optional :: base
        status = check_csr(self%handle, size(row_start, kind=i64), size(column, kind=i64), size(values, kind=i64))
        if (status == 0) status = c_set_csr(self%handle, size(row_start, kind=i64) - 1, &
            size(values, kind=i64), row_start, column, values, 32, given_or(base, 1))
    end subroutine

    subroutine set_csr_64(self, row_start, column, values, status, base)
        class(krylith_complex_solver), intent(inout) :: self
        integer(i64), intent(in) :: row_start(:), column(:)
        complex(dp), intent(in) :: values(:)
        integer, intent(out) :: status
        integer, intent(in), optional :: base
        status = check_csr(self%handle, size(row_start, kind=i64), size(column, kind=i64), size(values, kind=i64))
        if (status == 0) status = c_set_csr(self%handle, size(row_start, kind=i64) - 1, &
            size(values, kind=i64), row_start, column, values, 64, given_or(base, 1))
    end subroutine

    subroutine set_triplets_32(self, rows, row, column, values, status, base)
        class(krylith_complex_solver), intent(inout) :: self
        integer, intent(in) :: rows
        integer(i32), intent(in) :: row(:), column(:)
        complex(dp), intent(in) :: values(:)
        integer, intent(out) :: status
        integer, intent(in), optional :: base
        status = check_triplets(self%handle, size(row, kind=i64), size(column, kind=i64), size(values, kind=i64))
        if (status == 0) status = c_set_triplets(self%handle, int(rows, i64), &
            size(values, kind=i64), row, column, values, 32, given_or(base, 1))
    end subroutine

    subroutine set_triplets_64(self, rows, row, column, values, status, base)
        class(krylith_complex_solver), intent(inout) :: self
        integer, intent(in) :: rows
        integer(i64), intent(in) :: row(:), column(:)
        complex(dp), intent(in) :: values(:)
        integer, intent(out) :: status
        integer, intent(in), optional :: base
        status = check_triplets(self%handle, size(row, kind=i64), size(column, kind=i64), size(values, kind=i64))
        if (status == 0) status = c_set_triplets(self%handle, int(rows, i64), &
            size(values, kind=i64), row, column, values, 64, given_or(base, 1))
    end subroutine

    subroutine update_values(self, values, status, reuse)
        class(krylith_complex_solver), intent(inout) :: self
        complex(dp), intent(in) :: values(:)
        integer, intent(out) :: status
        integer, intent(in), optional :: reuse
        status = c_update_values(self%handle, size(values, kind=i64), values, given_or(reuse, 0))
    end subroutine

    subroutine solve_one(self, b, x, status)
        class(krylith_complex_solver), intent(inout) :: self
        complex(dp), intent(in) :: b(:)
        complex(dp), intent(inout) :: x(:)
        integer, intent(out) :: status
        status = check_equal(self%handle, "size(x)", size(x, kind=i64), "size(b)", size(b, kind=i64))
        if (status == 0) status = c_solve(self%handle, size(b, kind=i64), 1, b, x)
    end subroutine

    subroutine solve_many(self, b, x, status)
        class(krylith_complex_solver), intent(inout) :: self
        complex(dp), intent(in) :: b(:, :)
        complex(dp), intent(inout) :: x(:, :)
        integer, intent(out) :: status
        status = check_shapes(self%handle, shape(x, i64), shape(b, i64))
        if (status == 0) status = c_solve(self%handle, size(b, 1, i64), size(b, 2), b, x)
    end subroutine

    integer function iterations(self)
        class(krylith_complex_solver), intent(in) :: self
        iterations = c_iterations(self%handle)
    end function

    real(dp) function relative_residual(self)
        class(krylith_complex_solver), intent(in) :: self
        relative_residual = c_relative_residual(self%handle)
    end function

    function warnings(self) result(text)
        class(krylith_complex_solver), intent(in) :: self
        character(:), allocatable :: text
        text = from_c(c_warnings(self%handle))
    end function

end module
