/* Puts the blocks in an order in which each comes after its predecessors, but for loops' ways back, and in which a
 * loop's blocks are together. */
#include "vm/jit/compilation.h"

#define COLD_FREQUENCY 0.004F

static void find_members(struct loop *loop, struct block **pending)
{
    uint32_t count = 0;
    pending[count++] = loop->last = loop->header->predecessors[1];
    while (count) {
        struct block *block = pending[--count];
        struct loop *outermost = block->loop;
        while (outermost && outermost->parent)
            outermost = outermost->parent;
        if (outermost == loop)
            continue;
        if (outermost) {
            outermost->parent = loop;
            pending[count++] = outermost->header->predecessors[0];
            continue;
        }
        block->loop = loop;
        for (uint32_t i = 0; i < block->predecessor_count; i++)
            pending[count++] = block->predecessors[i];
    }
}

/* A block waits to be placed in the innermost loop that it is in, and a header in the one around that. */
static void release(struct block *block, struct loop *whole)
{
    bool is_header = block_is_header(block);
    if (++block->waiting != (is_header ? 1 : block->predecessor_count))
        return;
    struct loop *loop = is_header ? block->loop->parent : block->loop;
    loop = loop ? loop : whole;
    block->next = loop->ready;
    loop->ready = block;
}

/* The likeliest goes last, so that it is placed next. */
static void release_successors(const struct block *block, struct loop *whole)
{
    struct block *likeliest = NULL;
    for (uint32_t i = block->successor_count; i--;) {
        struct block *successor = block->successors[i];
        bool is_likelier = !likeliest || successor->frequency >= likeliest->frequency;
        if (likeliest)
            release(is_likelier ? likeliest : successor, whole);
        likeliest = is_likelier ? successor : likeliest;
    }
    if (likeliest)
        release(likeliest, whole);
}

static void find_cold_blocks(struct compilation *c)
{
    for (uint32_t i = c->block_count; --i;) {
        struct block *block = c->blocks[i];
        bool leads_on = block->last->op == IR_RETURN;
        for (uint32_t j = 0; j < block->successor_count; j++)
            leads_on |= !block->successors[j]->is_cold;
        float usual = block->loop ? GREATER(block->loop->header->frequency, 1) : 1;
        block->is_cold = !leads_on || block->frequency < COLD_FREQUENCY * usual;
    }
}

void order_blocks(struct compilation *c)
{
    struct block **pending = NEW(c, struct block *, c->loops.count ? 2 * c->blocks_made : 0);
    for (uint32_t i = 0; i < c->loops.count; i++)
        find_members(c->loops.items[i], pending);

    struct loop whole = { .ready = c->entry };
    c->blocks = NEW(c, struct block *, c->blocks_made + 1);
    for (struct loop *loop = &whole; loop->ready || loop != &whole;) {
        struct block *block = loop->ready;
        if (!block) {
            loop = loop->parent ? loop->parent : &whole;
            continue;
        }
        loop->ready = block->next;
        block->order = c->block_count;
        c->blocks[c->block_count++] = block;
        if (block_is_header(block))
            loop = block->loop;
        release_successors(block, &whole);
    }
    for (uint32_t i = 0; i < c->block_count; i++)
        c->blocks[i]->next = c->blocks[i + 1];
    find_cold_blocks(c);
}
