/* Refuses pthreads by name. */
#error "pthreads are not supported by Ferry; use OpenMP, see docs/openmp.md"
