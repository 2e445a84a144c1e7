/* Embeds the kernel source files. The assembler runs in the project's root. */
#include "kernels/sources.h"

#define EMBED(name, path)                         \
    __asm__(".pushsection .rodata\n"              \
            ".globl gm_source_" #name "\n"        \
            ".hidden gm_source_" #name "\n"       \
            "gm_source_" #name ":\n"              \
            ".incbin \"csrc/kernels/" path "\"\n" \
            ".byte 0\n"                           \
            ".popsection");

GM_SOURCES(EMBED)
