! One small product on two GPUs, from Fortran.
!
!     gfortran sgemm.f90 $(pkg-config --libs tcemu)
program two_gpus
    use, intrinsic :: iso_c_binding
    implicit none

    interface
        integer(c_int) function tcemu_sgemm(gpu, in_format, plan, layout, transpose_a, transpose_b, &
                                            m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, error) bind(c)
            import
            character(kind=c_char), intent(in) :: gpu(*), in_format(*), plan(*)
            integer(c_int), value :: layout, transpose_a, transpose_b, m, n, k, lda, ldb, ldc
            real(c_float), value :: alpha, beta
            real(c_float), intent(in) :: a(lda, *), b(ldb, *)
            real(c_float), intent(inout) :: c(ldc, *)
            character(kind=c_char), intent(inout) :: error(2048)
        end function
    end interface

    integer(c_int), parameter :: column_major = 102, no_transpose = 111, transposed = 112
    character(4), parameter :: gpus(2) = ["V100", "H100"]
    ! The result is 1 + 2^-24 + 2^-24. A V100 cuts each small term off before it adds.
    real(c_float) :: x(3, 1) = reshape([1.0, 2.0**(-12), 2.0**(-12)], [3, 1]), d(1, 1)
    character(2048, c_char) :: error
    integer :: i

    do i = 1, size(gpus)
        if (tcemu_sgemm(gpus(i)//c_null_char, "f16"//c_null_char, c_null_char, column_major, transposed, &
                        no_transpose, 1, 1, 3, 1.0, x, 3, x, 3, 0.0, d, 1, error) /= 0) then
            error stop error(:index(error, c_null_char) - 1)
        end if
        print "(a, ': ', f10.8)", gpus(i), d(1, 1)
    end do
end program
