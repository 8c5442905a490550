/* Minimax polynomials, lowest power first. Each coefficient was rounded before the rest were fitted
 * again, and each fit adds under a third of an ulp to its function's error.
 *
 *   EXP_SERIES(r)    (e^r - 1 - r) / r^2                for |r| <= 0.347
 *   LOG_SERIES(s^2)  (2 atanh(s) / s - 2) / s^2         for |s| <= 0.1717
 *   TANH_SERIES(a^2) (tanh(a) / a - 1) / a^2            for |a| <= TANH_REACH
 *   ERF_SERIES(a)    -log(erfc(a)) / a - 1              for 0 <= a <= ERF_REACH
 *   TAIL_SERIES(a)   log(erfc(a / sqrt(2))) / a + a / 2 for 0 <= a <= TAIL_REACH, in f64 */
#include "vector.h"

static const real TANH_REACH = 0.625F;

#if LP_LANE_BITS == 32
static const real ERF_REACH = 4;
static const real LN2_HIGH = 0x1.62e4p-1F, LN2_LOW = 0x1.7f7d1cp-20F;
static const real EXP_SERIES[] = {0x1.fffffep-2F, 0x1.5554bp-3F, 0x1.555674p-5F, 0x1.122816p-7F,
                                  0x1.6bebfap-10F};
static const real LOG_SERIES[] = {0x1.55557ap-1F, 0x1.995ec2p-2F, 0x1.31e3fep-2F};
static const real TANH_SERIES[] = {-0x1.555534p-2F, 0x1.11075ep-3F, -0x1.b842c4p-5F, 0x1.524c4p-6F,
                                   -0x1.767a0ep-8F};
static const real ERF_SERIES[] = {0x1.06eba8p-3F,   0x1.45f3p-1F,     0x1.a4f8c2p-4F,
                                  -0x1.39b798p-6F,  -0x1.63b5a2p-13F, 0x1.b74d82p-10F,
                                  -0x1.4e343ep-11F, 0x1.f2a4d6p-14F,  -0x1.3b1b88p-17F};
#else
static const real ERF_REACH = 6, TAIL_REACH = 8.5;
static const real LN2_HIGH = 0x1.62e42feep-1, LN2_LOW = 0x1.a39ef35793c76p-33;
static const real EXP_SERIES[] = {0x1p-1,
                                  0x1.5555555555559p-3,
                                  0x1.555555555553ep-5,
                                  0x1.111111110f69ep-7,
                                  0x1.6c16c16c1f1c6p-10,
                                  0x1.a01a01afeec7cp-13,
                                  0x1.a01a017b7a03fp-16,
                                  0x1.71ddf83386f0ep-19,
                                  0x1.27e53694440f6p-22,
                                  0x1.af5f040247e4dp-26,
                                  0x1.1ee8447515714p-29};
static const real LOG_SERIES[] = {0x1.5555555555593p-1, 0x1.999999997f97p-2,  0x1.2492494237666p-2,
                                  0x1.c71c51c97f8f4p-3, 0x1.74664d3b52aa5p-3, 0x1.39a02cefa9c6ap-3,
                                  0x1.2f160dea8a61ap-3};
static const real TANH_SERIES[] = {
    -0x1.5555555555503p-2,  0x1.111111110b073p-3,  -0x1.ba1ba1b52dcfep-5,  0x1.664f47818f1bbp-6,
    -0x1.226e16d4ee4e7p-7,  0x1.d6cf3ccf36613p-9,  -0x1.7d6974af32824p-10, 0x1.336b5de607ddfp-11,
    -0x1.df7fc744a9944p-13, 0x1.43f00cfab3077p-14, -0x1.0e5dcffefd758p-16};
static const real ERF_SERIES[] = {
    0x1.06eba8214db68p-3,   0x1.45f306dc9c8b9p-1,   0x1.a4f4e2a1adcf1p-4,   -0x1.3966859231073p-6,
    -0x1.b6b696c7356fbp-13, 0x1.bca686a18859p-10,   -0x1.3565c1f683b08p-11, 0x1.b260d9272a1cbp-16,
    0x1.0e5b8e806b494p-14,  -0x1.f188cb7ed2dd1p-16, 0x1.bacd3bc5ef8dep-19,  0x1.8e643d432cc7ep-19,
    -0x1.f647d211ee70bp-20, 0x1.d52b468b2adcdp-22,  0x1.40a51074df8bep-24,  -0x1.daefd04a591ep-24,
    0x1.c9a448d376872p-25,  -0x1.23fd1d6821375p-26, 0x1.12e309a5acbddp-28,  -0x1.87fa8b8115cffp-31,
    0x1.a54be19851e29p-34,  -0x1.4c2decbbae6bbp-37, 0x1.6b8b1b7285ef9p-41,  -0x1.ee1d2cc55a34dp-46,
    0x1.3a5a828b996d2p-51};
static const real TAIL_SERIES[] = {
    -0x1.9884533d43639p-1,  0x1.7419f246c5828p-3,   -0x1.29a947f94e576p-5,  0x1.3966856a651f9p-8,
    0x1.36381379c0d32p-15,  -0x1.bca70c44add43p-13, 0x1.b593fda6d3a02p-15,  -0x1.b405d6fc468cdp-20,
    -0x1.7d03e0db6c967p-19, 0x1.eaeb14cd5bb42p-21,  -0x1.056bd4cd463f8p-24, -0x1.de9395b348f71p-25,
    0x1.c6e27d51da779p-26,  -0x1.b29df2f7f4a03p-28, 0x1.a69ff10536131p-31,  0x1.826742995459p-35,
    -0x1.84d8f324707cap-35, 0x1.8c2997e96f0fp-37,   -0x1.fcc863b8b19e8p-40, 0x1.c936fed3b2be9p-43,
    -0x1.217c225194acdp-46, 0x1.ef9e24d9bde28p-51,  -0x1.025b0699ee667p-55, 0x1.f046112d5b08ep-62};
#endif
