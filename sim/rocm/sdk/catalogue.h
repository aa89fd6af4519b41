// The counters that each simulated architecture offers: those that bear on a roofline.
#pragma once

enum architectures {
    GFX90A = 1, GFX942 = 2, GFX950 = 4, GFX1100 = 8, GFX1151 = 16,
    MI300 = GFX942 | GFX950,
    CDNA = GFX90A | MI300,
    RDNA = GFX1100 | GFX1151,
};

enum block { SQ, GRBM, TCP, L2, GL1C, GCEA };

static const struct {
    const char* name;
    int slots;
} BLOCKS[] = {
    [SQ] = {"SQ", 8},  [GRBM] = {"GRBM", 2}, [TCP] = {"TCP", 4},
    [L2] = {"TCC", 4}, [GL1C] = {"GL1C", 4}, [GCEA] = {"GCEA", 2},
};

struct counter {
    const char* name;
    enum architectures architectures;
    enum block block;
    // The hardware counters whose slots a derived counter takes. A raw counter has none.
    const char* inputs[4];
};

#define RAW(name, architectures, block) {name, architectures, block, {0}}
#define SUM(name, architectures, block) {name "_sum", architectures, block, {name}}
#define VECTOR(type)                                                                               \
    RAW("SQ_INSTS_VALU_ADD_" type, CDNA, SQ), RAW("SQ_INSTS_VALU_MUL_" type, CDNA, SQ),            \
        RAW("SQ_INSTS_VALU_FMA_" type, CDNA, SQ), RAW("SQ_INSTS_VALU_TRANS_" type, CDNA, SQ)
#define MATRIX(type, architectures) RAW("SQ_INSTS_VALU_MFMA_MOPS_" type, architectures, SQ)

static const struct counter COUNTERS[] = {
    RAW("GRBM_COUNT", CDNA | RDNA, GRBM),
    RAW("GRBM_GUI_ACTIVE", CDNA | RDNA, GRBM),
    RAW("SQ_WAVES", CDNA | RDNA, SQ),
    RAW("SQ_INSTS_VALU", CDNA | RDNA, SQ),

    VECTOR("F16"), VECTOR("F32"), VECTOR("F64"),
    MATRIX("F16", CDNA), MATRIX("BF16", CDNA), MATRIX("F32", CDNA), MATRIX("F64", CDNA),
    MATRIX("I8", CDNA), MATRIX("F8", MI300), MATRIX("F6F4", GFX950),
    RAW("SQ_LDS_IDX_ACTIVE", CDNA, SQ),
    RAW("SQ_LDS_BANK_CONFLICT", CDNA, SQ),
    SUM("TCP_TOTAL_CACHE_ACCESSES", CDNA, TCP),
    SUM("TCP_TCC_READ_REQ", CDNA, TCP),
    SUM("TCP_TCC_WRITE_REQ", CDNA, TCP),
    SUM("TCP_TCC_ATOMIC_WITH_RET_REQ", CDNA, TCP),
    SUM("TCP_TCC_ATOMIC_WITHOUT_RET_REQ", CDNA, TCP),

    SUM("TCC_EA_RDREQ", GFX90A, L2),
    SUM("TCC_EA_RDREQ_32B", GFX90A, L2),
    SUM("TCC_EA_WRREQ", GFX90A, L2),
    SUM("TCC_EA_WRREQ_64B", GFX90A, L2),
    {"FETCH_SIZE", GFX90A, L2, {"TCC_EA_RDREQ", "TCC_EA_RDREQ_32B"}},
    {"WRITE_SIZE", GFX90A, L2, {"TCC_EA_WRREQ", "TCC_EA_WRREQ_64B"}},

    SUM("TCC_BUBBLE", MI300, L2),
    SUM("TCC_EA0_RDREQ", MI300, L2),
    SUM("TCC_EA0_RDREQ_32B", MI300, L2),
    SUM("TCC_EA0_RDREQ_64B", GFX950, L2),
    SUM("TCC_EA0_RDREQ_128B", GFX950, L2),
    SUM("TCC_EA0_WRREQ", MI300, L2),
    SUM("TCC_EA0_WRREQ_64B", MI300, L2),
    {"FETCH_SIZE", MI300, L2, {"TCC_BUBBLE", "TCC_EA0_RDREQ", "TCC_EA0_RDREQ_32B"}},
    {"WRITE_SIZE", MI300, L2, {"TCC_EA0_WRREQ", "TCC_EA0_WRREQ_64B"}},

    RAW("SQC_LDS_IDX_ACTIVE", RDNA, SQ),
    RAW("SQC_LDS_BANK_CONFLICT", RDNA, SQ),
    {"FETCH_SIZE", RDNA, L2,
        {"GL2C_EA_RDREQ_32B", "GL2C_EA_RDREQ_64B", "GL2C_EA_RDREQ_96B", "GL2C_EA_RDREQ_128B"}},
    {"WRITE_SIZE", RDNA, L2, {"GL2C_MC_WRREQ", "GL2C_EA_WRREQ_64B"}},
    SUM("GL1C_GL2_REQ_READ_32B", GFX1151, GL1C),
    SUM("GL1C_GL2_REQ_READ_64B", GFX1151, GL1C),
    SUM("GL1C_GL2_REQ_READ_128B", GFX1151, GL1C),
    SUM("GL1C_GL2_REQ_WRITE_32B", GFX1151, GL1C),
    SUM("GL1C_GL2_REQ_WRITE_64B", GFX1151, GL1C),
    SUM("GCEA_RDRAM_SIZE_REQ", GFX1151, GCEA),
    SUM("GCEA_WDRAM_SIZE_REQ", GFX1151, GCEA),
};
