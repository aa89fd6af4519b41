// Included by rooftrace.h. These definitions serve only for inlining: the library has both
// functions too, for their addresses and for other languages.
#ifndef ROOFTRACE_INLINE_H
#define ROOFTRACE_INLINE_H

#ifdef __cplusplus
#define ROOFTRACE_INLINE extern inline __attribute__((gnu_inline))
#define ROOFTRACE_NULL nullptr
#else
#define ROOFTRACE_INLINE extern __inline __attribute__((gnu_inline))
#define ROOFTRACE_NULL NULL
#endif

ROOFTRACE_INLINE uint64_t rooftrace_op_begin_shaped(const char* name, const uint64_t* dims,
    size_t dim_count, const char* shape, rooftrace_cost cost) {
    return rooftrace_op_begin_unpacked(name, dims, dim_count, shape, cost.flops, cost.bytes,
        cost.precision);
}

ROOFTRACE_INLINE uint64_t rooftrace_op_begin_costed(const char* name, rooftrace_cost cost) {
    return rooftrace_op_begin_shaped(name, ROOFTRACE_NULL, 0, ROOFTRACE_NULL, cost);
}

#undef ROOFTRACE_INLINE
#undef ROOFTRACE_NULL

#endif
