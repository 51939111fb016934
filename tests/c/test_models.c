/* The tables, and finding models and instructions in them. */
#include "analysis/fit/space.h"
#include "select/cublas/table.h"
#include "support/units.h"

static const tcemu_model *model_of(const char *gpu)
{
    const tcemu_model *model = NULL;
    REQUIRE_OK(tcemu_model_find(gpu, &model, &test_error));
    return model;
}

static size_t check_names(const tcemu_model *(*model_at)(size_t))
{
    size_t count = 0;
    for (const tcemu_model *model; (model = model_at(count)); count++) {
        ck_assert(model_of(model->name) == model);
        for (const char *const *card = model->cards; *card; card++)
            REQUIRE(model_of(*card) == model, "%s", *card);
        for (const char *const *target = model->targets; *target; target++)
            REQUIRE(model_of(*target) == model, "%s", *target);
    }
    return count;
}

TEST(every_name_of_a_model_finds_it)
{
    ck_assert_uint_gt(check_names(tcemu_model_at), 8);
    ck_assert_uint_gt(check_names(tcemu_assumed_model_at), 5);
}

/* Drivers' names are as in NVIDIA's open-gpu-kernel-modules 595.45 and in amdgpu.ids of
 * libdrm 2.4.129, where a card's PCI device ID tells its chip. */
static const struct {
    const char *model, *names[24];
} gpus[] = {
    {"volta",
     {"v100", "Tesla V100-SXM2-16GB", "Tesla V100S-PCIE-32GB", "GRID V100DX-8Q", "NVIDIA TITAN V",
      "Quadro GV100", "Tesla PG503-216"}},
    {"turing",
     {"T4", "Tesla T4", "NVIDIA T4G", "GRID T4-16Q", "NVIDIA GeForce RTX 2080 Ti",
      "NVIDIA TITAN RTX", "Quadro RTX 3000", "Quadro RTX 4000 with Max-Q Design", "Quadro RTX 5000",
      "Quadro RTX 6000", "Quadro RTX 8000", "GRID RTX6000P-4Q", "NVIDIA CMP 50HX"}},
    {"ampere",
     {"NVIDIA A100-SXM4-80GB", "NVIDIA A100 80GB PCIe MIG 1g.10gb", "GRID A100DX-7-80C",
      "NVIDIA PG509-210", "NVIDIA AX800", "NVIDIA A10-24Q", "NVIDIA A16", "rtx3090", "SM_86",
      "NVIDIA GeForce RTX 2050", "NVIDIA GeForce RTX 3050Ti Laptop GPU",
      "NVIDIA GeForce RTX 3050 6GB Laptop GPU", "NVIDIA GeForce MX570 A", "NVIDIA RTX A400",
      "NVIDIA RTX A1000", "NVIDIA RTX A4000", "NVIDIA RTX A4000H", "NVIDIA RTXA6000-48Q", "a5000"}},
    {"ada",
     {"sm89", "NVIDIA L2", "NVIDIA L4", "NVIDIA L20", "NVIDIA L40S",
      "NVIDIA GeForce RTX 4050 Laptop GPU", "NVIDIA GeForce RTX 4090", "rtx4070tisuper",
      "NVIDIA GeForce RTX 3050 A Laptop GPU", "NVIDIA RTX 500 Ada Generation Laptop GPU",
      "NVIDIA RTX 2000E Ada Generation", "NVIDIA RTX 3000 Ada Generation Laptop GPU",
      "NVIDIA RTX 4000 SFF Ada Generation", "NVIDIA RTX 5000 Ada Generation",
      "NVIDIA RTX6000-Ada-48Q"}},
    {"hopper",
     {"HOPPER", "sm_90a", "NVIDIA H100 80GB HBM3", "NVIDIA H100 NVL", "NVIDIA H100XM-80C",
      "NVIDIA H200", "NVIDIA H20", "NVIDIA H20-3e", "NVIDIA H800 PCIe", "NVIDIA GH200 480GB"}},
    {"blackwell", {"B200", "NVIDIA GB200", "sm_100f"}},
    {"rtx-blackwell",
     {"NVIDIA GeForce RTX 5050", "NVIDIA GeForce RTX 5090 D v2", "NVIDIA RTX 6000D",
      "NVIDIA RTX PRO 4000 Blackwell", "NVIDIA RTX PRO 6000 Blackwell Server Edition"}},
    {"xavier", {"sm_72", "Xavier", "Jetson AGX Xavier"}},
    {"orin", {"sm_87", "Orin (nvgpu)", "Jetson Orin Nano"}},
    {"blackwell-ultra", {"sm_103", "sm_103a", "NVIDIA B300 SXM6 AC", "NVIDIA GB300"}},
    {"thor", {"sm_110", "sm_110f", "sm_101a", "NVIDIA Thor"}},
    {"spark", {"sm_121", "sm_121a", "NVIDIA GB10", "DGX Spark"}},
    {"cdna1", {"AMD Instinct MI100"}},
    {"cdna2", {"AMD Instinct MI250X/MI250", "gfx90a:sramecc+:xnack-"}},
    {"cdna3",
     {"AMD Instinct MI300X VF", "AMD Instinct MI308X",
      "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-"}},
    {"rdna3",
     {"AMD Radeon RX 7900 XTX", "AMD Radeon RX 7900M", "AMD Radeon RX 7650 GRE",
      "AMD Radeon Pro W7900D", "AMD Radeon Pro V710 MxGPU"}},
    {"rdna3-apu",
     {"gfx1103", "gfx1151", "RDNA3.5", "AMD Radeon 780M Graphics", "AMD Radeon 8060S Graphics"}},
    {"rdna4", {"rx9070xt", "AMD Radeon RX 9060 XT", "AMD Radeon AI PRO R9700"}},
};

TEST_ROWS(gpus_are_found_as_people_and_drivers_name_them, TCEMU_COUNT(gpus))
{
    for (const char *const *name = gpus[row].names; *name; name++)
        REQUIRE(strcmp(model_of(*name)->name, gpus[row].model) == 0, "%s is not %s", *name,
                model_of(*name)->name);
}

/* clang-format off */
static const char *const unknown[] = {
    "", "h10", "A1000", "V100 H100", "RTX A4000 Ada", "Graphics Device", "AMD Radeon Graphics",
    /* No matrix unit, though some share sm_75 with the T4. */
    "P100", "sm_60", "GTX 1660", "NVIDIA GeForce GTX 1650 Ti", "T400", "NVIDIA T400E", "NVIDIA T600",
    "Quadro T1000", "NVIDIA GeForce MX550", "NVIDIA CMP 30HX", "NVIDIA GeForce GTX 780M",
    "AMD Radeon RX 6900 XT", "AMD Radeon 680M", "AMD Radeon Pro V620", "AMD Radeon HD 7900 Series",
    "gfx1030", "gfx90c",
    /* Not modelled. */
    "AMD Instinct MI355X", "gfx950:xnack-", "gfx1250",
    /* Named like NVIDIA's. */
    "AMD A10-7850K Radeon R7", "Intel(R) Arc(TM) Pro A40 Graphics", "Apple A16", NULL};
/* clang-format on */

TEST_ROWS(an_unknown_gpu_is_not_guessed, TCEMU_COUNT(unknown))
{
    const tcemu_model *model = NULL;
    REQUIRE_FAILS(tcemu_model_find(unknown[row], &model, &test_error), TCEMU_INVALID, "hopper");
    REQUIRE(strstr(test_error.message, "\n  exact"), "the list of choices is cut short");
    ck_assert(!model);
}

TEST(a_name_that_several_cards_share_lists_them)
{
    const tcemu_model *model = NULL;
    REQUIRE_FAILS(tcemu_model_find("rtx4000", &model, &test_error), TCEMU_INVALID,
                  "Quadro RTX 4000 or RTX 4000 Ada?");
    REQUIRE_FAILS(tcemu_model_find("RTX 6000", &model, &test_error), TCEMU_INVALID, "RTX 6000 Ada");
}

TEST(an_amd_name_that_tells_nothing_asks_for_the_target)
{
    const tcemu_model *model = NULL;
    REQUIRE_FAILS(tcemu_model_find("AMD Radeon Graphics", &model, &test_error), TCEMU_INVALID,
                  "Give its target instead, such as gfx1103");
    REQUIRE_OK(tcemu_model_find("gfx1103", &model, &test_error));
}

/* So the suites, which run every unit of tcemu_model_at, cover these too. */
TEST(an_assumed_model_borrows_units_but_no_evidence)
{
    const tcemu_model *model = NULL;
    for (size_t i = 0; (model = tcemu_assumed_model_at(i)); i++) {
        const tcemu_instruction *entry = NULL;
        size_t count = 0;
        for (; (entry = tcemu_model_instruction(model, count)); count++) {
            const tcemu_instruction *original =
                tcemu_model_instruction(model_of(model->like), count);
            /* Xavier has Turing's integer wmma as well. */
            if (!original)
                REQUIRE_OK(tcemu_instruction_find(model_of("turing"), entry->name, TCEMU_NO_FORMAT,
                                                  TCEMU_NO_FORMAT, TCEMU_NO_FORMAT, &original,
                                                  &test_error));
            REQUIRE(strcmp(entry->name, original->name) == 0 &&
                        tcemu_same_unit(entry->unit, original->unit),
                    "%s %s", model->name, entry->name);
            REQUIRE(entry->evidence == TCEMU_ASSUMED && !strstr(entry->source, "results"),
                    "%s %s: %s", model->name, entry->name, entry->source);
        }
        ck_assert(!tcemu_model_instruction(model_of(model->like), count));
    }
}

/* cuBLAS chooses its kernels by the card, and only the H100 SXM of 80 GB and the H200 were
 * recorded. */
TEST(other_hoppers_have_no_recorded_plans)
{
    static const char *const cards[] = {"NVIDIA H100 PCIe",
                                        "NVIDIA H100 NVL",
                                        "NVIDIA H100XM-80C",
                                        "NVIDIA H100 80GB HBM3 MIG 1g.10gb",
                                        "NVIDIA H20",
                                        "H20",
                                        "NVIDIA H800",
                                        "NVIDIA H200 NVL",
                                        "NVIDIA GH200 480GB",
                                        "hopper",
                                        "sm_90"};
    ck_assert(tcemu_builtin_table("NVIDIA H100 80GB HBM3"));
    for (size_t i = 0; i < TCEMU_COUNT(cards); i++)
        REQUIRE(!tcemu_builtin_table(cards[i]), "%s", cards[i]);
}

TEST(every_entry_is_valid_has_a_source_and_is_found_by_its_name)
{
    const tcemu_model *model = NULL;
    size_t count = 0;
    for (const tcemu_instruction *entry; (entry = instruction_at(count, &model)); count++) {
        REQUIRE(tcemu_unit_check(entry->unit, &test_error) == TCEMU_OK, "%s %s: %s", model->name,
                entry->name, test_error.message);
        REQUIRE(tcemu_evidence_name(entry->evidence) && entry->source && entry->source[0],
                "%s %s has no source", model->name, entry->name);
        const tcemu_instruction *found = NULL;
        REQUIRE_OK(tcemu_instruction_find(model, entry->name, TCEMU_NO_FORMAT, TCEMU_NO_FORMAT,
                                          TCEMU_NO_FORMAT, &found, &test_error));
        REQUIRE(found == entry, "%s %s finds another entry, %s", model->name, entry->name,
                found->name);
    }
    ck_assert_uint_gt(count, 100);
}

static const struct {
    const char *gpu, *typed, *name;
} spellings[] = {
    {"v100", "mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32", "mma.m8n8k4.f32.f16.f16.f32"},
    {"v100", "wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32", "wmma.m16n16k16.f32.f16.f16.f32"},
    {"t4", "wmma.mma.sync.aligned.col.row.m16n16k16.f16.f16", "wmma.m16n16k16.f16.f16.f16.f16"},
    {"t4", "MMA.M16N8K8.F16.F16.F16.F16", "mma.m16n8k8.f16.f16.f16.f16"},
    {"a100", "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32",
     "mma.m16n8k16.f32.bf16.bf16.f32"},
    {"a100", "wmma.mma.sync.aligned.row.col.m16n16k8.f32.tf32.tf32.f32",
     "wmma.m16n16k8.f32.tf32.tf32.f32"},
    {"a100", "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64", "mma.m8n8k4.f64.f64.f64.f64"},
    {"l4", "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e5m2.f32", "mma.m16n8k32.f32.e4m3.e5m2.f32"},
    {"h100", "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16", "wgmma.m64n8k16.f32.f16.f16"},
    {"h100", "wgmma.mma_async.sync.aligned.m64n128k32.f32.e5m2.e4m3",
     "wgmma.m64n8k32.f32.e5m2.e4m3"},
    {"h100", "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32",
     "mma.m16n8k32.f32.e4m3.e4m3.f32"},
    {"sm_120",
     "mma.sync.aligned.m16n8k64.row.col.kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32."
     "ue4m3",
     "mma.m16n8k64.mxf4nvf4.4x.f32.e2m1.e2m1.f32.ue4m3"},
    {"sm_120",
     "mma.sync.aligned.kind::mxf4nvf4.block_scale.scale_vec::4X.m16n8k64.row.col.f32.e2m1.e2m1.f32."
     "ue4m3",
     "mma.m16n8k64.mxf4nvf4.4x.f32.e2m1.e2m1.f32.ue4m3"},
};

static tcemu_status find(const char *gpu, const char *name, tcemu_format input,
                         tcemu_format accumulator, const tcemu_instruction **found)
{
    return tcemu_instruction_find(model_of(gpu), name, input, input, accumulator, found,
                                  &test_error);
}

TEST_ROWS(ptx_spellings_find_their_entries, TCEMU_COUNT(spellings))
{
    const tcemu_instruction *found = NULL;
    REQUIRE_OK(
        find(spellings[row].gpu, spellings[row].typed, TCEMU_NO_FORMAT, TCEMU_NO_FORMAT, &found));
    ck_assert_str_eq(found->name, spellings[row].name);
}

static const struct {
    const char *gpu, *typed;
    tcemu_format input;
    const char *start;
} choices[] = {
    {"t4", NULL, TCEMU_F16, "mma.m16n8k8.f32"},
    {"a100", NULL, TCEMU_BF16, "mma.m16n8k16.f32"},
    {"h100", NULL, TCEMU_F16, "wgmma.m64n8k16.f32"},
    {"h100", NULL, TCEMU_E4M3, "wgmma.m64n8k32.f32"},
    {"h100", "mma", TCEMU_E4M3, "mma.m16n8k32.f32"},
    {"h100", "m16n8k8", TCEMU_F16, "mma.m16n8k8.f32"},
    {"b200", NULL, TCEMU_BF16, "tcgen05"},
    {"b200", "tcgen05.mma.cta_group::1.kind::f16", TCEMU_F16, "tcgen05"},
};

TEST_ROWS(open_choices_go_to_what_gemms_use, TCEMU_COUNT(choices))
{
    const tcemu_instruction *found = NULL;
    REQUIRE_OK(
        find(choices[row].gpu, choices[row].typed, choices[row].input, TCEMU_NO_FORMAT, &found));
    REQUIRE(strstr(found->name, choices[row].start) == found->name, "found %s", found->name);
    ck_assert_int_eq(tcemu_unit_format(found->unit, TCEMU_OPERAND_A), choices[row].input);
    ck_assert_int_eq(tcemu_unit_format(found->unit, TCEMU_OPERAND_D), TCEMU_F32);
}

static const struct {
    const char *gpu, *typed;
    tcemu_format input, accumulator;
    const char *offered;
} absences[] = {
    {"v100", NULL, TCEMU_BF16, TCEMU_NO_FORMAT, "f16"},
    {"t4", NULL, TCEMU_TF32, TCEMU_NO_FORMAT, "f16"},
    {"a100", NULL, TCEMU_E4M3, TCEMU_NO_FORMAT, "bf16"},
    {"a100", NULL, TCEMU_BF16, TCEMU_F16, "f32"},
    {"a100", "wgmma", TCEMU_NO_FORMAT, TCEMU_NO_FORMAT, "mma.m16n8k16"},
    {"h100", "mma.m16n8k12.f32.f16.f16.f32", TCEMU_NO_FORMAT, TCEMU_NO_FORMAT, "wgmma"},
    {"h100", "mma.m16n8k16.f32.f16.f16.f32", TCEMU_BF16, TCEMU_NO_FORMAT, "f16"},
    {"h100", "", TCEMU_NO_FORMAT, TCEMU_NO_FORMAT, "wgmma"},
};

TEST_ROWS(what_a_gpu_lacks_is_refused_with_what_it_has, TCEMU_COUNT(absences))
{
    const tcemu_instruction *found = NULL;
    REQUIRE_FAILS(find(absences[row].gpu, absences[row].typed, absences[row].input,
                       absences[row].accumulator, &found),
                  TCEMU_UNSUPPORTED, absences[row].offered);
    ck_assert(!found);
}

TEST(very_long_names_are_refused)
{
    char name[5000] = "";
    const tcemu_model *model = NULL;
    const tcemu_instruction *found = NULL;
    for (size_t word = 1; word <= sizeof name; word *= 3) {
        for (size_t i = 0; i < sizeof name - 1; i++)
            name[i] = i % (word + 1) == word ? '.' : 'x';
        REQUIRE_FAILS(tcemu_model_find(name, &model, &test_error), TCEMU_INVALID, "volta");
        REQUIRE_FAILS(find("h100", name, TCEMU_F16, TCEMU_F32, &found), TCEMU_UNSUPPORTED, "wgmma");
    }
}

TEST(wide_data_is_multiplied_in_the_nearest_format_that_a_gpu_has)
{
    ck_assert_int_eq(tcemu_model_input_format(model_of("v100"), TCEMU_F32), TCEMU_F16);
    ck_assert_int_eq(tcemu_model_input_format(model_of("t4"), TCEMU_F64), TCEMU_F16);
    ck_assert_int_eq(tcemu_model_input_format(model_of("h100"), TCEMU_F32), TCEMU_TF32);
    ck_assert_int_eq(tcemu_model_input_format(model_of("h100"), TCEMU_F64), TCEMU_F64);
    ck_assert_int_eq(tcemu_model_input_format(model_of("v100"), TCEMU_BF16), TCEMU_BF16);
}
