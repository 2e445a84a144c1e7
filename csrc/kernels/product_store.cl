/* Storing a tile of a product, which is BM by BN entries, taken BK deep at a time.
 *
 * The generated text defines BK, the numbers of a gm_tile_shape, and:
 *   A_ALONG_DEPTH, B_ALONG_DEPTH   which way each input is loaded
 *   PACK_ITEMS, PACK_BYTES         the size of one load or store
 *   PARTIAL                        store the raw sums of one split of k */

#define BM (TY * TM)
#define BN (TX * TN)

typedef PACK(item, PACK_ITEMS, PACK_BYTES) pack;

INLINE void store(GLOBAL char *address, number sum, const gm_result_params c)
{
#if PARTIAL
    AT(number, address) = sum;
#else
    AT(item, address) = blend(sum, address, c);
#endif
}

/* Stores neighbours in a row, of which `count` or more exist. */
INLINE void store_pack(GLOBAL char *address, const number *sums, int count,
                       const gm_result_params c)
{
    if (!PARTIAL && c.packed && count >= PACK_ITEMS) {
        pack items;
        UNROLL
        for (int lane = 0; lane < PACK_ITEMS; lane++)
            items.at[lane] = blend(sums[lane], address + lane * sizeof(item), c);
        AT(RAW(PACK_BYTES), address) = items.raw;
    } else {
        UNROLL
        for (int lane = 0; lane < PACK_ITEMS; lane++)
            if (lane < count)
                store(address + lane * c.column_stride, sums[lane], c);
    }
}
