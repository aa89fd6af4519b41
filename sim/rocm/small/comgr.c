// libamd_comgr, which is here only to be needed.
#include "common.h"

EXPORT void amd_comgr_get_version(size_t* major, size_t* minor) {
    *major = 3;
    *minor = 0;
}
