/* Loading a vendor's shared library, whose headers the build does without.
 *
 * Each library has a symbols file with these lists, which tests/test_vendor_symbols.py checks
 * against the vendor's own header:
 *   types      X(name, definition)
 *   structs    X(name, a list of X(type, field))
 *   constants  X(name, value)
 *   functions  X(result, name, (parameters)) */
#pragma once

#include "base/status.h"

#define GM_DECLARE_TYPE(name, definition) typedef definition name;
#define GM_DECLARE_FIELD(type, name) type name;
#define GM_DECLARE_STRUCT(name, FIELDS) \
    typedef struct {                    \
        FIELDS(GM_DECLARE_FIELD)        \
    } name;
#define GM_DECLARE_CONSTANT(name, value) enum { name = (value) };
#define GM_SYMBOL_FIELD(result, name, parameters) result(*name) parameters;
#define GM_SYMBOL_NAME(result, name, parameters) #name,

/* Opens `path` for good and fills `table` with the null-terminated `names`. On failure the table's
 * first entry stays null, so that entry tells whether a library is loaded. */
gm_status gm_library_load(void *table, const char *path, const char *const *names);

#define GM_LIBRARY_LOAD(table, path, FUNCTIONS) \
    gm_library_load(table, path, (const char *const[]){FUNCTIONS(GM_SYMBOL_NAME) nullptr})
