// libhsa-amd-aqlprofile64, which is here only to be needed.
#include "common.h"

EXPORT uint32_t hsa_ven_amd_aqlprofile_version_major(void) { return 2; }
