#include "vm/interp/prepare.h"

#include "vm/classfile/descriptor.h"
#include "vm/classfile/reference_map.h"
#include "vm/interp/interp_frame.h"
#include "vm/interp/quick.h"
#include "vm/jit/jit.h"

#include <pthread.h>

/* Room for an appendix and a call's link, beyond what the class file asks for. */
enum { SPARE_ENTRIES = 4, FIRST_STRICT_FINAL_VERSION = 53 };

/* Preparing takes slots that cannot be given back, so one thread at a time does it for any one method. */
static pthread_mutex_t preparing[16] = { [0 ... 15] = PTHREAD_MUTEX_INITIALIZER };

struct rewriter {
    struct method *method;
    struct prepared_method *prepared;
    const struct classfile *file;
    /* ldc has one byte for its site, so its sites come first, one for each constant. */
    uint16_t narrow_sites[256]; /* by constant: the site's index plus one */
    uint32_t narrow_count;
};

static bool names_constant(enum opcode opcode)
{
    enum bytecode_format format = bytecode_info[opcode].format;
    return format >= FORMAT_CONSTANT8 && format <= FORMAT_LONG_CALL;
}

static bool has_counts(enum opcode opcode)
{
    return (bytecode_info[opcode].flags & BC_BRANCHES) || opcode == OP_invokevirtual || opcode == OP_invokeinterface ||
           opcode == OP_checkcast || opcode == OP_instanceof;
}

static void swap_16(uint8_t *place)
{
    memcpy(place, &(uint16_t){ read_u16(place) }, sizeof(uint16_t));
}

static void swap_32(uint8_t *place)
{
    memcpy(place, &(uint32_t){ read_u32(place) }, sizeof(uint32_t));
}

static unsigned quick_type(char type)
{
    return strchr(QUICK_TYPES, type == 'F' ? 'I' : type == 'D' ? 'J' : type) - QUICK_TYPES;
}

static enum quick_constant describe_constant(const struct classfile *file, struct site *site)
{
    site->type = descriptor_kind(constant_descriptor(file, site->constant));
    site->result_slots = descriptor_slots(site->type);
    enum constant_tag tag = file->tags[site->constant];
    if (tag == CONSTANT_CLASS) {
        site->kind = SITE_CLASS;
        return LOAD_CLASS;
    }
    if (tag == CONSTANT_DYNAMIC) {
        site->kind = SITE_DYNAMIC_CONSTANT;
        return LOAD_DYNAMIC;
    }
    if (site->type == 'L') {
        site->kind = SITE_REFERENCE;
        return LOAD_REFERENCE;
    }
    site->kind = SITE_NUMBER;
    site->number = file->constants[site->constant].bits;
    return LOAD_NUMBER;
}

static unsigned describe_field(const struct rewriter *rewriter, enum opcode opcode, struct site *site)
{
    bool is_static = opcode <= OP_putstatic;
    site->type = descriptor_kind(constant_member_descriptor(rewriter->file, site->constant));
    if (opcode == OP_getstatic || opcode == OP_getfield)
        site->kind = is_static ? SITE_GET_STATIC : SITE_GET_FIELD;
    else if (rewriter->file->major_version < FIRST_STRICT_FINAL_VERSION ||
             strcmp(method_name(rewriter->method), is_static ? "<clinit>" : "<init>") == 0)
        site->kind = is_static ? SITE_INITIALISE_STATIC : SITE_INITIALISE_FIELD;
    else
        site->kind = is_static ? SITE_PUT_STATIC : SITE_PUT_FIELD;
    return QUICK_GET_STATIC + (opcode - OP_getstatic) * QUICK_TYPE_COUNT + quick_type(site->type);
}

static unsigned describe_call(const struct classfile *file, enum opcode opcode, struct site *site)
{
    static const uint8_t kinds[] = { SITE_INVOKE_VIRTUAL, SITE_INVOKE_SPECIAL, SITE_INVOKE_STATIC,
                                     SITE_INVOKE_INTERFACE, SITE_INVOKE_DYNAMIC };
    const char *descriptor = constant_member_descriptor(file, site->constant);
    site->kind = kinds[opcode - OP_invokevirtual];
    site->argument_slots =
        descriptor_parameter_slots(descriptor) + (opcode != OP_invokestatic && opcode != OP_invokedynamic);
    site->type = descriptor_kind(descriptor_result(descriptor));
    site->result_slots = descriptor_slots(site->type);
    site->checks_receiver = opcode == OP_invokespecial && file->access & ACC_INTERFACE &&
                            constant_member_name(file, site->constant)[0] != '<';
    if (site->checks_receiver)
        return QUICK_INVOKE_FROM_INTERFACE;
    if (opcode != OP_invokevirtual || !site_is_polymorphic(file, site->constant))
        return opcode;
    site->kind = SITE_INVOKE_POLYMORPHIC;
    return QUICK_INVOKE_POLYMORPHIC;
}

/* Fills in the site but for its slots, and returns the instruction's new opcode. */
static unsigned describe_site(const struct rewriter *rewriter, enum opcode opcode, struct site *site)
{
    if (opcode <= OP_ldc2_w)
        return (opcode == OP_ldc ? QUICK_LDC : QUICK_LDC_WIDE) + describe_constant(rewriter->file, site);
    if (opcode <= OP_putfield)
        return describe_field(rewriter, opcode, site);
    if (opcode <= OP_invokedynamic)
        return describe_call(rewriter->file, opcode, site);
    site->kind = opcode == OP_new ? SITE_NEW : opcode == OP_anewarray ? SITE_ARRAY_CLASS : SITE_CLASS;
    return opcode;
}

static bool rewrite_site(struct rewriter *rewriter, uint8_t *instruction)
{
    enum opcode opcode = *instruction;
    uint16_t constant = opcode == OP_ldc ? instruction[1] : read_u16(instruction + 1);
    uint16_t index = opcode == OP_ldc ? rewriter->narrow_sites[constant] - 1U : rewriter->prepared->site_count++;
    struct site *site = &rewriter->prepared->sites[index];
    site->constant = constant;
    instruction[0] = describe_site(rewriter, opcode, site);
    memcpy(instruction + 1, &index, opcode == OP_ldc ? 1 : sizeof index);
    if (bytecode_info[opcode].format == FORMAT_LONG_CALL)
        instruction[3] = QUICK_SKIP;
    return site->kind == SITE_NUMBER || site_assign_slots(rewriter->method->holder, site);
}

static void rewrite_operands(const struct rewriter *rewriter, uint8_t *code, uint32_t bci, uint32_t length)
{
    switch (bytecode_info[code[bci]].format) {
    case FORMAT_SHORT:
    case FORMAT_JUMP:
        swap_16(code + bci + 1);
        break;
    case FORMAT_FAR_JUMP:
        swap_32(code + bci + 1);
        break;
    case FORMAT_WIDE:
        for (uint32_t at = bci + 2; at < bci + length; at += 2)
            swap_16(code + at);
        break;
    case FORMAT_TABLE_SWITCH:
    case FORMAT_LOOKUP_SWITCH:
        for (uint32_t at = align_up(bci + 1, 4); at < bci + length; at += 4)
            swap_32(code + at);
        break;
    default:
        if (code[bci] == OP_ireturn && memchr(QUICK_TYPES, rewriter->method->result_type, QUICK_NARROW_COUNT))
            code[bci] = QUICK_RETURN_NARROW + quick_type(rewriter->method->result_type);
    }
}

static uint32_t count_sites(struct rewriter *rewriter, const struct code_attribute *code)
{
    uint32_t count = 0;
    for (uint32_t bci = 0; bci < code->length; bci += bytecode_length(code->bytecode, bci)) {
        if (code->bytecode[bci] != OP_ldc)
            count += names_constant(code->bytecode[bci]);
        else if (!rewriter->narrow_sites[code->bytecode[bci + 1]])
            rewriter->narrow_sites[code->bytecode[bci + 1]] = ++rewriter->narrow_count;
    }
    return count + rewriter->narrow_count;
}

static struct prepared_method *prepare(struct method *method)
{
    const struct code_attribute *code = &method->info->code;
    struct rewriter rewriter = { .method = method, .file = method->holder->file };
    uint32_t site_count = count_sites(&rewriter, code);
    struct prepared_method *prepared = rewriter.prepared =
        calloc(1, sizeof *prepared + site_count * sizeof(struct site) + 2 * code->length);
    if (!prepared)
        return NULL;
    prepared->sites = (struct site *)(prepared + 1);
    prepared->site_count = rewriter.narrow_count;
    prepared->code = memcpy(prepared->sites + site_count, code->bytecode, code->length);
    prepared->code_length = code->length;
    prepared->countdown = jit_first_countdown();
    prepared->local_count = code->max_locals;
    prepared->frame_bytes =
        sizeof(struct interp_frame) + (code->max_locals + code->max_stack + SPARE_ENTRIES) * sizeof(uint64_t);
    for (uint32_t bci = 0, length; bci < code->length; bci += length) {
        length = bytecode_length(code->bytecode, bci);
        prepared->has_choices |= has_counts(code->bytecode[bci]);
        if (!names_constant(code->bytecode[bci])) {
            rewrite_operands(&rewriter, prepared->code, bci, length);
        } else if (!rewrite_site(&rewriter, prepared->code + bci)) {
            free(prepared);
            return NULL;
        }
    }
    return prepared;
}

struct prepared_method *method_prepare(struct method *method)
{
    struct prepared_method *prepared = __atomic_load_n(&method->prepared, __ATOMIC_ACQUIRE);
    if (prepared)
        return prepared;
    pthread_mutex_t *lock = &preparing[method->name_hash % COUNT_OF(preparing)];
    pthread_mutex_lock(lock);
    prepared = method->prepared;
    if (!prepared) {
        prepared = prepare(method);
        __atomic_store_n(&method->prepared, prepared, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(lock);
    return prepared;
}

struct site *method_site_at(const struct method *method, uint32_t bci)
{
    uint16_t index = 0;
    memcpy(&index, method->prepared->code + bci + 1, method->info->code.bytecode[bci] == OP_ldc ? 1 : sizeof index);
    return &method->prepared->sites[index];
}

size_t prepared_bytes(const struct prepared_method *prepared)
{
    return (size_t)(prepared->code - (const uint8_t *)prepared) + 2 * (size_t)prepared->code_length;
}

struct prepared_method *prepared_copy(void *memory, const struct prepared_method *prepared)
{
    struct prepared_method *copy = memcpy(memory, prepared, prepared_bytes(prepared));
    copy->sites = (struct site *)(copy + 1);
    copy->code = (uint8_t *)copy + (prepared->code - (const uint8_t *)prepared);
    copy->reference_maps = NULL;
    return copy;
}

void prepared_clear_counts(struct prepared_method *prepared)
{
    memset(prepared->code + prepared->code_length, 0, prepared->code_length);
    for (uint32_t i = 0; i < prepared->site_count; i++)
        prepared->sites[i].seen[0] = prepared->sites[i].seen[1] = 0;
}

static const volatile uint8_t *counts_at(const struct prepared_method *prepared, size_t bci)
{
    return prepared->code + prepared->code_length + bci;
}

struct branch_counts prepared_branch_counts(const struct prepared_method *prepared, uint32_t bci)
{
    const volatile uint8_t *counts = counts_at(prepared, bci);
    return (struct branch_counts){ counts[0], counts[1] };
}

struct receiver_counts prepared_receiver_counts(const struct prepared_method *prepared, uint32_t bci)
{
    const volatile uint8_t *counts = counts_at(prepared, bci);
    return (struct receiver_counts){ { counts[0], counts[1] }, counts[2] };
}

/* The count has the place of the target's distance. */
uint32_t prepared_case_count(const struct prepared_method *prepared, const struct instruction *instruction,
                             uint32_t number)
{
    size_t place = align_up(instruction->bci + 1, 4);
    if (number < instruction->case_count)
        place += 12 + (size_t)number * (instruction->opcode == OP_tableswitch ? 4 : 8);
    uint32_t count;
    memcpy(&count, (const uint8_t *)counts_at(prepared, place), sizeof count);
    return count;
}

/* A class that is rare beside all the others gives its place to the one that has just come, so a frequent one is found
 * however late it first appears. */
void prepared_tally(struct site *site, struct receiver_counts *counts, uint32_t shape)
{
    enum { FIRST_HALVING = 240, RARE_BESIDE_OTHERS = 4 };
    uint8_t *all[] = { &counts->seen[0], &counts->seen[1], &counts->others };
    bool is_full = GREATER(*all[0], GREATER(*all[1], *all[2])) >= FIRST_HALVING;
    for (unsigned i = 0; is_full && i < COUNT_OF(all); i++)
        *all[i] = (uint8_t)((*all[i] + 1) / 2);
    unsigned place = 0, rarer = counts->seen[1] <= counts->seen[0];
    while (place < 2 && site->seen[place] && site->seen[place] != shape)
        place++;
    if (place == 2 && counts->seen[rarer] * RARE_BESIDE_OTHERS < counts->others)
        place = rarer;
    if (place < 2)
        site->seen[place] = shape;
    ++*all[place];
}

const struct reference_maps *method_reference_maps(const struct method *method)
{
    struct reference_maps **place = &method->prepared->reference_maps, *maps = __atomic_load_n(place, __ATOMIC_ACQUIRE);
    if (maps)
        return maps;
    size_t bytes;
    struct reference_maps *computed = reference_maps_compute(method->holder->file, method->info, &bytes);
    if (__atomic_compare_exchange_n(place, &maps, computed, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return computed;
    free(computed);
    return maps;
}

void method_free_prepared(struct method *method)
{
    if (method->prepared)
        free(method->prepared->reference_maps);
    free(method->prepared);
}
