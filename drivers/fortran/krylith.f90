! Krylith's Fortran interface. docs/fortran.md is its manual.
module krylith
    use krylith_c
    use krylith_cells
    use krylith_complex
    implicit none
    private
    public :: krylith_solve_csr, krylith_last_error, krylith_last_warnings, krylith_version
    public :: krylith_release_memory
    public :: krylith_apply, krylith_monitor, krylith_complex_solver, krylith_batch_solver
    public :: KRYLITH_CELL_SOLVED, KRYLITH_CELL_SINGULAR, KRYLITH_CELL_NOT_FINITE, KRYLITH_CELL_INACCURATE
    ! Not bound to the type: programs are compiled against the order of its procedures.
    public :: krylith_set_fields, krylith_set_coordinates

    integer, parameter, public :: KRYLITH_OK = 0, KRYLITH_MAX_ITERATIONS = 1, KRYLITH_STAGNATED = 2, &
                                  KRYLITH_BREAKDOWN = 3, KRYLITH_INTERRUPTED = 4, &
                                  KRYLITH_BAD_INPUT = -1, KRYLITH_MACHINE_ERROR = -2
    integer, parameter, public :: KRYLITH_REUSE_AUTO = 0, KRYLITH_REUSE_PRECONDITIONER = 1, &
                                  KRYLITH_REUSE_ANALYSIS = 2, KRYLITH_REUSE_NOTHING = 3
    integer, parameter :: i32 = c_int32_t, i64 = c_int64_t, dp = c_double

    abstract interface
        ! Sets y from x. A status other than 0 ends the solve with an error.
        subroutine krylith_apply(x, y, status)
            import
            real(dp), intent(in) :: x(:)
            real(dp), intent(out) :: y(:)
            integer, intent(out) :: status
        end subroutine
        ! Whether to go on.
        logical function krylith_monitor(iteration, relative_residual)
            import
            integer, intent(in) :: iteration
            real(dp), intent(in) :: relative_residual
        end function
    end interface

    type :: callback
        procedure(krylith_apply), pointer, nopass :: apply => null()
        procedure(krylith_monitor), pointer, nopass :: monitor => null()
    end type
    integer, parameter :: of_operator = 1, of_preconditioner = 2, of_monitor = 3

    ! A handle: a copy is the same solver.
    type, public :: krylith_solver
        private
        type(c_ptr) :: handle = c_null_ptr
        type(callback), pointer :: callbacks(:) => null()  ! on the heap, because C keeps their addresses
    contains
        procedure :: create, destroy, set_options, update_values, set_tolerance
        procedure :: set_operator, set_preconditioner, set_monitor
        procedure :: iterations, relative_residual, warnings
        procedure, private :: set_csr_32, set_csr_64, set_triplets_32, set_triplets_64, solve_one, solve_many
        generic :: set_csr => set_csr_32, set_csr_64
        generic :: set_triplets => set_triplets_32, set_triplets_64
        generic :: solve => solve_one, solve_many
    end type

    interface krylith_solve_csr
        module procedure solve_csr_32, solve_csr_64
    end interface

contains

    function krylith_version() result(text)
        character(:), allocatable :: text
        text = from_c(c_version())
    end function

    function krylith_last_error() result(text)
        character(:), allocatable :: text
        text = from_c(c_last_error())
    end function

    function krylith_last_warnings() result(text)
        character(:), allocatable :: text
        text = from_c(c_last_warnings())
    end function

    subroutine solve_csr_32(row_start, column, values, b, x, status, options, base)
        integer(i32), intent(in) :: row_start(:), column(:)
        real(dp), intent(in) :: values(:), b(:)
        real(dp), intent(inout) :: x(:)
        integer, intent(out) :: status
        character(*), intent(in), optional :: options
        integer, intent(in), optional :: base
        type(krylith_solver) :: solver
        call solver%create(status, options)
        if (status == KRYLITH_OK) call solver%set_csr(row_start, column, values, status, base)
        call solve_once(solver, b, x, status)
    end subroutine

    subroutine solve_csr_64(row_start, column, values, b, x, status, options, base)
        integer(i64), intent(in) :: row_start(:), column(:)
        real(dp), intent(in) :: values(:), b(:)
        real(dp), intent(inout) :: x(:)
        integer, intent(out) :: status
        character(*), intent(in), optional :: options
        integer, intent(in), optional :: base
        type(krylith_solver) :: solver
        call solver%create(status, options)
        if (status == KRYLITH_OK) call solver%set_csr(row_start, column, values, status, base)
        call solve_once(solver, b, x, status)
    end subroutine

    subroutine solve_once(solver, b, x, status)
        type(krylith_solver), intent(inout) :: solver
        real(dp), intent(in) :: b(:)
        real(dp), intent(inout) :: x(:)
        integer, intent(inout) :: status
        real(dp), allocatable :: solution(:)
        if (status == KRYLITH_OK) then
            allocate (solution(size(x)), source=0.0_dp)
            call solver%solve(b, solution, status)
            if (status >= KRYLITH_OK) x = solution
        end if
        call solver%destroy()
    end subroutine

    subroutine create(self, status, options, comm)
        class(krylith_solver), intent(inout) :: self
        integer, intent(out) :: status
        character(*), intent(in), optional :: options
        integer, intent(in), optional :: comm
        type(krylith_solver) :: new
        status = create_with(new%handle, options, comm)
        if (status /= KRYLITH_OK) then
            call new%destroy()
            return
        end if
        call self%destroy()
        self%handle = new%handle
        allocate (self%callbacks(3))
    end subroutine

    subroutine destroy(self)
        class(krylith_solver), intent(inout) :: self
        call c_destroy(self%handle)
        self%handle = c_null_ptr
        if (associated(self%callbacks)) deallocate (self%callbacks)
    end subroutine

    subroutine set_options(self, options, status)
        class(krylith_solver), intent(inout) :: self
        character(*), intent(in) :: options
        integer, intent(out) :: status
        status = c_set_options(self%handle, trim(options)//c_null_char)
    end subroutine

    subroutine set_csr_32(self, row_start, column, values, status, base)
        class(krylith_solver), intent(inout) :: self
        integer(i32), intent(in) :: row_start(:), column(:)
        real(dp), intent(in) :: values(:)
        integer, intent(out) :: status
        integer, intent(in), optional :: base
        status = check_csr(self%handle, size(row_start, kind=i64), size(column, kind=i64), size(values, kind=i64))
        if (status == KRYLITH_OK) status = c_set_csr(self%handle, size(row_start, kind=i64) - 1, &
            size(values, kind=i64), row_start, column, values, 32, given_or(base, 1))
    end subroutine

    subroutine set_csr_64(self, row_start, column, values, status, base)
        class(krylith_solver), intent(inout) :: self
        integer(i64), intent(in) :: row_start(:), column(:)
        real(dp), intent(in) :: values(:)
        integer, intent(out) :: status
        integer, intent(in), optional :: base
        status = check_csr(self%handle, size(row_start, kind=i64), size(column, kind=i64), size(values, kind=i64))
        if (status == KRYLITH_OK) status = c_set_csr(self%handle, size(row_start, kind=i64) - 1, &
            size(values, kind=i64), row_start, column, values, 64, given_or(base, 1))
    end subroutine

    subroutine set_triplets_32(self, rows, row, column, values, status, base)
        class(krylith_solver), intent(inout) :: self
        integer, intent(in) :: rows
        integer(i32), intent(in) :: row(:), column(:)
        real(dp), intent(in) :: values(:)
        integer, intent(out) :: status
        integer, intent(in), optional :: base
        status = check_triplets(self%handle, size(row, kind=i64), size(column, kind=i64), size(values, kind=i64))
        if (status == KRYLITH_OK) status = c_set_triplets(self%handle, int(rows, i64), &
            size(values, kind=i64), row, column, values, 32, given_or(base, 1))
    end subroutine

    subroutine set_triplets_64(self, rows, row, column, values, status, base)
        class(krylith_solver), intent(inout) :: self
        integer, intent(in) :: rows
        integer(i64), intent(in) :: row(:), column(:)
        real(dp), intent(in) :: values(:)
        integer, intent(out) :: status
        integer, intent(in), optional :: base
        status = check_triplets(self%handle, size(row, kind=i64), size(column, kind=i64), size(values, kind=i64))
        if (status == KRYLITH_OK) status = c_set_triplets(self%handle, int(rows, i64), &
            size(values, kind=i64), row, column, values, 64, given_or(base, 1))
    end subroutine

    subroutine update_values(self, values, status, reuse)
        class(krylith_solver), intent(inout) :: self
        real(dp), intent(in) :: values(:)
        integer, intent(out) :: status
        integer, intent(in), optional :: reuse
        status = c_update_values(self%handle, size(values, kind=i64), values, given_or(reuse, KRYLITH_REUSE_AUTO))
    end subroutine

    subroutine krylith_set_fields(solver, labels, status)
        class(krylith_solver), intent(inout) :: solver
        integer, intent(in) :: labels(:)
        integer, intent(out) :: status
        status = c_set_fields(solver%handle, size(labels, kind=i64), labels)
    end subroutine

    ! points(:, i) belongs to row i.
    subroutine krylith_set_coordinates(solver, points, status)
        class(krylith_solver), intent(inout) :: solver
        real(dp), intent(in) :: points(:, :)
        integer, intent(out) :: status
        status = c_set_coordinates(solver%handle, size(points, 2, i64), size(points, 1), points)
    end subroutine

    subroutine set_tolerance(self, rtol, atol, status)
        class(krylith_solver), intent(inout) :: self
        real(dp), intent(in) :: rtol, atol
        integer, intent(out) :: status
        status = c_set_tolerance(self%handle, rtol, atol)
    end subroutine

    subroutine set_operator(self, rows, multiply, status)
        class(krylith_solver), intent(inout) :: self
        integer, intent(in) :: rows
        procedure(krylith_apply), optional :: multiply
        integer, intent(out) :: status
        status = c_set_operator(self%handle, int(rows, i64), &
                                merge(c_funloc(call_apply), c_null_funptr, present(multiply)), slot(self, of_operator))
        if (status == KRYLITH_OK .and. present(multiply)) self%callbacks(of_operator)%apply => multiply
    end subroutine

    subroutine set_preconditioner(self, precondition, status)
        class(krylith_solver), intent(inout) :: self
        procedure(krylith_apply), optional :: precondition
        integer, intent(out) :: status
        status = c_set_preconditioner(self%handle, merge(c_funloc(call_apply), c_null_funptr, present(precondition)), &
                                      slot(self, of_preconditioner))
        if (status == KRYLITH_OK .and. present(precondition)) self%callbacks(of_preconditioner)%apply => precondition
    end subroutine

    subroutine set_monitor(self, monitor, status)
        class(krylith_solver), intent(inout) :: self
        procedure(krylith_monitor), optional :: monitor
        integer, intent(out) :: status
        status = c_set_monitor(self%handle, merge(c_funloc(call_monitor), c_null_funptr, present(monitor)), &
                               slot(self, of_monitor))
        if (status == KRYLITH_OK .and. present(monitor)) self%callbacks(of_monitor)%monitor => monitor
    end subroutine

    ! What a solve passes through is recursive, so that a callback may use a second solver.
    recursive subroutine solve_one(self, b, x, status)
        class(krylith_solver), intent(inout) :: self
        real(dp), intent(in) :: b(:)
        real(dp), intent(inout) :: x(:)
        integer, intent(out) :: status
        status = check_equal(self%handle, "size(x)", size(x, kind=i64), "size(b)", size(b, kind=i64))
        if (status == KRYLITH_OK) status = c_solve(self%handle, size(b, kind=i64), 1, b, x)
    end subroutine

    recursive subroutine solve_many(self, b, x, status)
        class(krylith_solver), intent(inout) :: self
        real(dp), intent(in) :: b(:, :)
        real(dp), intent(inout) :: x(:, :)
        integer, intent(out) :: status
        status = check_shapes(self%handle, shape(x, i64), shape(b, i64))
        if (status == KRYLITH_OK) status = c_solve(self%handle, size(b, 1, i64), size(b, 2), b, x)
    end subroutine

    integer function iterations(self)
        class(krylith_solver), intent(in) :: self
        iterations = c_iterations(self%handle)
    end function

    real(dp) function relative_residual(self)
        class(krylith_solver), intent(in) :: self
        relative_residual = c_relative_residual(self%handle)
    end function

    function warnings(self) result(text)
        class(krylith_solver), intent(in) :: self
        character(:), allocatable :: text
        text = from_c(c_warnings(self%handle))
    end function

    type(c_ptr) function slot(self, which)
        class(krylith_solver), intent(in) :: self
        integer, intent(in) :: which
        slot = c_null_ptr
        if (associated(self%callbacks)) slot = c_loc(self%callbacks(which))
    end function

    recursive integer(c_int) function call_apply(context, rows, x, y) result(status) bind(c, name="")
        type(c_ptr), value :: context
        integer(i64), value :: rows
        real(dp), intent(in) :: x(rows)
        real(dp), intent(out) :: y(rows)
        type(callback), pointer :: user
        call c_f_pointer(context, user)
        call user%apply(x, y, status)
    end function

    recursive integer(c_int) function call_monitor(context, iteration, residual) result(status) bind(c, name="")
        type(c_ptr), value :: context
        integer(c_int), value :: iteration
        real(dp), value :: residual
        type(callback), pointer :: user
        call c_f_pointer(context, user)
        status = merge(0, 1, user%monitor(iteration, residual))
    end function

end module
