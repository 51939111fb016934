/* The H100 SXM's and the H200's facts were read from the cards. The others are NVIDIA's published
 * figures, with the memory rounded to the size on the box. */
#include "cards.h"

#include "tables.h"

#define KIB(count) ((size_t)(count) << 10)
#define MIB(count) ((size_t)(count) << 20)
#define GIB(count) ((size_t)(count) << 30)

/* A compute capability fixes a multiprocessor's threads and its shared memory. */
#define CAPABILITY(major_, minor_, threads, block_kib, multiprocessor_kib)                         \
    .major = (major_), .minor = (minor_), .threads_per_multiprocessor = (threads),                 \
    .shared_memory_per_block = KIB(block_kib),                                                     \
    .shared_memory_per_multiprocessor = KIB(multiprocessor_kib)
#define SM_70 CAPABILITY(7, 0, 2048, 96, 96)
#define SM_72 CAPABILITY(7, 2, 2048, 96, 96)
#define SM_75 CAPABILITY(7, 5, 1024, 64, 64)
#define SM_80 CAPABILITY(8, 0, 2048, 163, 164)
#define SM_86 CAPABILITY(8, 6, 1536, 99, 100)
#define SM_87 CAPABILITY(8, 7, 1536, 163, 164)
#define SM_89 CAPABILITY(8, 9, 1536, 99, 100)
#define SM_90 CAPABILITY(9, 0, 2048, 227, 228)
#define SM_100 CAPABILITY(10, 0, 2048, 227, 228)
#define SM_103 CAPABILITY(10, 3, 2048, 227, 228)
#define SM_110 CAPABILITY(11, 0, 1536, 227, 228)
#define SM_120 CAPABILITY(12, 0, 1536, 99, 100)
#define SM_121 CAPABILITY(12, 1, 1536, 99, 100)

#define CARD(architecture, driver_name, capability, count, cache, bytes, ...)                      \
    {                                                                                              \
        architecture, NAMES(__VA_ARGS__),                                                          \
        {                                                                                          \
            .name = (driver_name), capability, .multiprocessors = (count), .l2_cache = (cache),    \
            .memory = (bytes)                                                                      \
        }                                                                                          \
    }

/* The driver's name, the capability, multiprocessors, L2 cache, memory, and other names. */
const tcemu_known_card tcemu_known_cards[] = {
    CARD("volta", "Tesla V100-SXM2-16GB", SM_70, 80, MIB(6), GIB(16), "V100"),
    CARD("volta", "NVIDIA TITAN V", SM_70, 80, KIB(4608), GIB(12), "Titan V"),
    CARD("xavier", "Xavier", SM_72, 8, KIB(512), GIB(32), "Jetson Xavier"),
    CARD("turing", "Tesla T4", SM_75, 40, MIB(4), GIB(15), "T4"),
    CARD("turing", "NVIDIA GeForce RTX 2060", SM_75, 30, MIB(3), GIB(6), "RTX 2060"),
    CARD("turing", "NVIDIA GeForce RTX 2070", SM_75, 36, MIB(4), GIB(8), "RTX 2070"),
    CARD("turing", "NVIDIA GeForce RTX 2080", SM_75, 46, MIB(4), GIB(8), "RTX 2080"),
    CARD("turing", "NVIDIA GeForce RTX 2080 Ti", SM_75, 68, KIB(5632), GIB(11), "RTX 2080 Ti"),
    CARD("turing", "NVIDIA TITAN RTX", SM_75, 72, MIB(6), GIB(24), "Titan RTX"),
    CARD("turing", "Quadro RTX 8000", SM_75, 72, MIB(6), GIB(48), "RTX 8000"),
    CARD("ampere", "NVIDIA A100-SXM4-80GB", SM_80, 108, MIB(40), GIB(80), "A100"),
    CARD("ampere", "NVIDIA A800-SXM4-80GB", SM_80, 108, MIB(40), GIB(80), "A800"),
    CARD("ampere", "NVIDIA A30", SM_80, 56, MIB(24), GIB(24), "A30"),
    CARD("ampere", "NVIDIA GeForce RTX 3090", SM_86, 82, MIB(6), GIB(24), "RTX 3090"),
    CARD("ampere", "NVIDIA GeForce RTX 3080", SM_86, 68, MIB(5), GIB(10), "RTX 3080"),
    CARD("ampere", "NVIDIA GeForce RTX 3070", SM_86, 46, MIB(4), GIB(8), "RTX 3070"),
    CARD("ampere", "NVIDIA GeForce RTX 3060", SM_86, 28, KIB(2304), GIB(12), "RTX 3060"),
    CARD("ampere", "NVIDIA RTX A6000", SM_86, 84, MIB(6), GIB(48), "RTX A6000"),
    CARD("ampere", "NVIDIA A40", SM_86, 84, MIB(6), GIB(48), "A40"),
    CARD("ampere", "NVIDIA A10", SM_86, 72, MIB(6), GIB(24), "A10"),
    CARD("ampere", "NVIDIA A10G", SM_86, 80, MIB(6), GIB(24), "A10G"),
    CARD("ampere", "NVIDIA A2", SM_86, 10, MIB(2), GIB(16), "A2"),
    CARD("orin", "Orin", SM_87, 16, MIB(4), GIB(64), "Jetson Orin"),
    CARD("ada", "NVIDIA GeForce RTX 4090", SM_89, 128, MIB(72), GIB(24), "RTX 4090"),
    CARD("ada", "NVIDIA GeForce RTX 4080", SM_89, 76, MIB(64), GIB(16), "RTX 4080"),
    CARD("ada", "NVIDIA GeForce RTX 4070", SM_89, 46, MIB(36), GIB(12), "RTX 4070"),
    CARD("ada", "NVIDIA GeForce RTX 4060", SM_89, 24, MIB(24), GIB(8), "RTX 4060"),
    CARD("ada", "NVIDIA L4", SM_89, 58, MIB(48), GIB(24), "L4"),
    CARD("ada", "NVIDIA L40", SM_89, 142, MIB(96), GIB(48), "L40"),
    CARD("ada", "NVIDIA L40S", SM_89, 142, MIB(96), GIB(48), "L40S"),
    CARD("hopper", "NVIDIA H100 80GB HBM3", SM_90, 132, MIB(50), 85017493504, "H100", "H100 SXM",
         "H100 SXM5"),
    CARD("hopper", "NVIDIA H100 PCIe", SM_90, 114, MIB(50), GIB(80), "H100 PCIe"),
    CARD("hopper", "NVIDIA H200", SM_90, 132, MIB(60), 150109880320, "H200", "H200 SXM",
         "NVIDIA H200 SXM"),
    CARD("hopper", "NVIDIA H20", SM_90, 78, MIB(60), GIB(96), "H20"),
    CARD("blackwell", "NVIDIA B200", SM_100, 148, MIB(126), GIB(180), "B200"),
    CARD("blackwell-ultra", "NVIDIA B300 SXM6 AC", SM_103, 148, MIB(126), GIB(268), "B300"),
    CARD("thor", "NVIDIA Thor", SM_110, 20, MIB(32), GIB(128), "Jetson Thor"),
    CARD("rtx-blackwell", "NVIDIA GeForce RTX 5090", SM_120, 170, MIB(96), GIB(32), "RTX 5090"),
    CARD("rtx-blackwell", "NVIDIA GeForce RTX 5080", SM_120, 84, MIB(64), GIB(16), "RTX 5080"),
    CARD("rtx-blackwell", "NVIDIA GeForce RTX 5070 Ti", SM_120, 70, MIB(48), GIB(16),
         "RTX 5070 Ti"),
    CARD("rtx-blackwell", "NVIDIA GeForce RTX 5070", SM_120, 48, MIB(48), GIB(12), "RTX 5070"),
    CARD("spark", "NVIDIA GB10", SM_121, 48, MIB(24), GIB(120), "GB10", "DGX Spark"),
    {0},
};
