/* A running `combine` along the middle axis of a stack. The generated text defines the types `item`
 * and `value`, widen(item), combine(value, value), RUN, ITEM_BYTES, VALUE_BYTES, and:
 *   SEGMENTED   a true in `heads` starts the running value afresh
 *   TOTALS      store only the last value of each split, for a scan that yields the carries
 * A team of threads takes each line, RUN items a thread at a time. Nothing past the end of a line
 * is ever combined into an item before it, so no identity is needed. */

typedef struct {
    value total;
#if SEGMENTED
    int has_head;
#endif
} state;

INLINE state follow(state earlier, state later)
{
#if SEGMENTED
    if (later.has_head)
        return later;
    later.has_head = earlier.has_head;
#endif
    later.total = combine(earlier.total, later.total);
    return later;
}

#define START(x) (x + p.x.offset + outer * p.x.outer_stride + inner * p.x.inner_stride)

KERNEL(GM_GROUP_THREADS)
gm_scan(GLOBAL const char *in, GLOBAL char *out, GLOBAL const char *carries, GLOBAL const b8 *heads,
        GLOBAL b8 *split_heads, const gm_scan_params p)
{
    begin_kernel();
    SHARED state shared[2][GM_GROUP_THREADS];
    const int thread = thread_id(), team = p.team,
              teammate_step = p.along_lines ? p.side_by_side : 1;
    const int slot = p.along_lines ? thread % p.side_by_side : thread / team;
    const int rank = p.along_lines ? thread / p.side_by_side : thread % team;
    const u32 split = group_id() / p.tiles;
    const i64 line = (i64)(group_id() % p.tiles) * p.side_by_side + slot;
    const i64 outer = line / p.inner, inner = line - outer * p.inner;
    const bool works = line < p.lines && slot < p.side_by_side && rank < team;
    const i64 begin = split * p.span, end = MIN(begin + p.span, p.n);
    in = START(in), out = START(out), carries = START(carries);

    state carry = {0};
    bool has_carry = !TOTALS && split > 0;
    if (has_carry && works)
        carry.total = AT(const value, carries + (split - 1) * p.carries.step);

    int side = 0;
    for (i64 base = begin; base < end; base += team * RUN) {
        const i64 first = base + rank * RUN;
        const int count = works ? (int)MIN(end - first, RUN) : 0;
        PACK(item, RUN, ITEM_BYTES) items = {0};
        if (p.in.packed && count == RUN) {
            items.raw = AT(const RAW(ITEM_BYTES), in + first * sizeof(item));
        } else {
            UNROLL
            for (int i = 0; i < RUN; i++)
                if (i < count)
                    items.at[i] = AT(const item, in + (first + i) * p.in.step);
        }
        state run[RUN];
        UNROLL
        for (int i = 0; i < RUN; i++) {
            run[i].total = widen(items.at[i]);
#if SEGMENTED
            run[i].has_head = i < count && heads[first + i];
#endif
            if (i)
                run[i] = follow(run[i - 1], run[i]);
        }

        /* The two halves of `shared` take turns, which saves a barrier in each round. */
        state mine = run[RUN - 1];
        for (int gap = 1;; gap *= 2) {
            side ^= 1;
            shared[side][thread] = mine;
            group_barrier();
            if (gap >= team)
                break;
            if (works && rank >= gap)
                mine = follow(shared[side][thread - gap * teammate_step], mine);
        }
        if (works) {
            state before = carry;
            if (rank)
                before = has_carry ? follow(carry, shared[side][thread - teammate_step])
                                   : shared[side][thread - teammate_step];
            const state all = shared[side][thread + (team - 1 - rank) * teammate_step];
            PACK(value, RUN, VALUE_BYTES) values;
            UNROLL
            for (int i = 0; i < RUN; i++)
                values.at[i] = (rank || has_carry ? follow(before, run[i]) : run[i]).total;
            carry = has_carry ? follow(carry, all) : all;
            has_carry = true;
#if !TOTALS
            if (p.out.packed && count == RUN) {
                AT(RAW(VALUE_BYTES), out + first * sizeof(value)) = values.raw;
            } else {
                UNROLL
                for (int i = 0; i < RUN; i++)
                    if (i < count)
                        AT(value, out + (first + i) * p.out.step) = values.at[i];
            }
#endif
        }
    }
#if TOTALS
    if (works && rank == 0) {
        AT(value, out + split * p.out.step) = carry.total;
#if SEGMENTED
        if (line == 0)
            split_heads[split] = carry.has_head;
#endif
    }
#endif
}
