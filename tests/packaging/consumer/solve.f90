program solve
    use krylith
    implicit none
    integer :: row_start(3) = [1, 3, 5], column(4) = [1, 2, 1, 2], status
    double precision :: values(4) = [4, 1, 2, 3], b(2) = [6, 8], x(2)

    call krylith_solve_csr(row_start, column, values, b, x, status)
    print '(a, 2f5.1)', "Fortran: x =", x
    if (status /= KRYLITH_OK .or. .not. norm2(x - [1, 2]) < 1d-7) error stop 1
end program
