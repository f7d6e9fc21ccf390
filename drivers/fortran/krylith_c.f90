! krylith.h, declared for Fortran, and what the solvers share in calling it. It is not for users.
module krylith_c
    use, intrinsic :: iso_c_binding
    implicit none

    interface
        integer(c_int) function krylith_release_memory() bind(c)
            import
        end function
        type(c_ptr) function c_version() bind(c, name="krylith_version")
            import
        end function
        type(c_ptr) function c_last_error() bind(c, name="krylith_last_error")
            import
        end function
        type(c_ptr) function c_last_warnings() bind(c, name="krylith_last_warnings")
            import
        end function
        integer(c_int) function c_create(solver) bind(c, name="krylith_create")
            import
            type(c_ptr), intent(out) :: solver
        end function
        subroutine c_destroy(solver) bind(c, name="krylith_destroy")
            import
            type(c_ptr), value :: solver
        end subroutine
        integer(c_int) function c_set_communicator(solver, comm) bind(c, name="krylith_set_communicator")
            import
            type(c_ptr), value :: solver
            integer(c_int), value :: comm
        end function
        integer(c_int) function c_use_complex(solver) bind(c, name="krylith_use_complex")
            import
            type(c_ptr), value :: solver
        end function
        integer(c_int) function c_set_options(solver, options) bind(c, name="krylith_set_options")
            import
            type(c_ptr), value :: solver
            character(kind=c_char), intent(in) :: options(*)
        end function
        integer(c_int) function c_set_csr(solver, rows, entries, row_start, column, values, index_bits, base) &
            bind(c, name="krylith_set_csr")
            import
            type(c_ptr), value :: solver
            integer(c_int64_t), value :: rows, entries
            type(*), intent(in) :: row_start(*), column(*)
            type(*), intent(in) :: values(*)
            integer(c_int), value :: index_bits, base
        end function
        integer(c_int) function c_set_triplets(solver, rows, entries, row, column, values, index_bits, base) &
            bind(c, name="krylith_set_triplets")
            import
            type(c_ptr), value :: solver
            integer(c_int64_t), value :: rows, entries
            type(*), intent(in) :: row(*), column(*)
            type(*), intent(in) :: values(*)
            integer(c_int), value :: index_bits, base
        end function
        integer(c_int) function c_update_values(solver, entries, values, reuse) &
            bind(c, name="krylith_update_values")
            import
            type(c_ptr), value :: solver
            integer(c_int64_t), value :: entries
            type(*), intent(in) :: values(*)
            integer(c_int), value :: reuse
        end function
        integer(c_int) function c_set_fields(solver, rows, labels) bind(c, name="krylith_set_fields")
            import
            type(c_ptr), value :: solver
            integer(c_int64_t), value :: rows
            integer(c_int), intent(in) :: labels(*)
        end function
        integer(c_int) function c_set_coordinates(solver, rows, dimensions, points) &
            bind(c, name="krylith_set_coordinates")
            import
            type(c_ptr), value :: solver
            integer(c_int64_t), value :: rows
            integer(c_int), value :: dimensions
            real(c_double), intent(in) :: points(*)
        end function
        integer(c_int) function c_set_operator(solver, rows, multiply, context) &
            bind(c, name="krylith_set_operator")
            import
            type(c_ptr), value :: solver, context
            integer(c_int64_t), value :: rows
            type(c_funptr), value :: multiply
        end function
        integer(c_int) function c_set_preconditioner(solver, precondition, context) &
            bind(c, name="krylith_set_preconditioner")
            import
            type(c_ptr), value :: solver, context
            type(c_funptr), value :: precondition
        end function
        integer(c_int) function c_set_monitor(solver, monitor, context) bind(c, name="krylith_set_monitor")
            import
            type(c_ptr), value :: solver, context
            type(c_funptr), value :: monitor
        end function
        integer(c_int) function c_set_tolerance(solver, rtol, atol) bind(c, name="krylith_set_tolerance")
            import
            type(c_ptr), value :: solver
            real(c_double), value :: rtol, atol
        end function
        integer(c_int) function c_solve(solver, rows, count, b, x) bind(c, name="krylith_solve")
            import
            type(c_ptr), value :: solver
            integer(c_int64_t), value :: rows
            integer(c_int), value :: count
            type(*), intent(in) :: b(*)
            type(*), intent(inout) :: x(*)
        end function
        integer(c_int) function c_refuse(solver, why) bind(c, name="krylith_refuse")
            import
            type(c_ptr), value :: solver
            character(kind=c_char), intent(in) :: why(*)
        end function
        integer(c_int) function c_iterations(solver) bind(c, name="krylith_iterations")
            import
            type(c_ptr), value :: solver
        end function
        real(c_double) function c_relative_residual(solver) bind(c, name="krylith_relative_residual")
            import
            type(c_ptr), value :: solver
        end function
        type(c_ptr) function c_warnings(solver) bind(c, name="krylith_warnings")
            import
            type(c_ptr), value :: solver
        end function
        integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
            import
            type(c_ptr), value :: text
        end function
    end interface

contains

    function from_c(address) result(text)
        type(c_ptr), intent(in) :: address
        character(:), allocatable :: text
        character(kind=c_char), pointer :: letters(:)
        call c_f_pointer(address, letters, [c_strlen(address)])
        allocate (character(size(letters)) :: text)
        if (len(text) > 0) text = transfer(letters, text)
    end function

    integer function create_with(handle, options, comm) result(status)
        type(c_ptr), intent(out) :: handle
        character(*), intent(in), optional :: options
        integer, intent(in), optional :: comm
        status = c_create(handle)
        if (status == 0 .and. present(comm)) status = c_set_communicator(handle, comm)
        ! Made with no options too, because it is collective and another rank may have some.
        if (status == 0 .and. .not. present(options)) status = c_set_options(handle, c_null_char)
        if (status == 0 .and. present(options)) status = c_set_options(handle, trim(options)//c_null_char)
    end function

    integer function check_csr(handle, offsets, columns, values) result(status)
        type(c_ptr), intent(in) :: handle
        integer(c_int64_t), intent(in) :: offsets, columns, values
        if (offsets == 0) then
            status = c_refuse(handle, "row_start is empty, but must be one longer than the rows"//c_null_char)
        else
            status = check_equal(handle, "size(column)", columns, "size(values)", values)
        end if
    end function

    integer function check_triplets(handle, rows, columns, values) result(status)
        type(c_ptr), intent(in) :: handle
        integer(c_int64_t), intent(in) :: rows, columns, values
        status = check_equal(handle, "size(row)", rows, "size(values)", values)
        if (status == 0) status = check_equal(handle, "size(column)", columns, "size(values)", rows)
    end function

    integer function check_shapes(handle, x, b) result(status)
        type(c_ptr), intent(in) :: handle
        integer(c_int64_t), intent(in) :: x(2), b(2)
        status = check_equal(handle, "size(x, 1)", x(1), "size(b, 1)", b(1))
        if (status == 0) status = check_equal(handle, "size(x, 2)", x(2), "size(b, 2)", b(2))
    end function

    ! A refusal stands in for the C call, so that the other ranks hear of it in theirs.
    integer function check_equal(handle, name, value, other_name, other) result(status)
        type(c_ptr), intent(in) :: handle
        character(*), intent(in) :: name, other_name
        integer(c_int64_t), intent(in) :: value, other
        character(100) :: why
        status = 0
        if (value == other) return
        write (why, "(*(g0))") name, " is ", value, ", but ", other_name, " is ", other
        status = c_refuse(handle, trim(why)//c_null_char)
    end function

    integer function given_or(given, default)
        integer, intent(in), optional :: given
        integer, intent(in) :: default
        given_or = default
        if (present(given)) given_or = given
    end function

end module
