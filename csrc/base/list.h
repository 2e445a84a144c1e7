/* Intrusive circular lists. A list's head is a link that belongs to no item. */
#pragma once

#include <stddef.h>

typedef struct gm_link {
    struct gm_link *previous, *next;
} gm_link;

#define GM_LIST_ITEM(link, type, member) ((type *)((char *)(link) - offsetof(type, member)))

static inline void gm_list_init(gm_link *head)
{
    head->previous = head->next = head;
}

static inline bool gm_list_is_empty(const gm_link *head)
{
    return head->next == head;
}

static inline void gm_list_push(gm_link *head, gm_link *link)
{
    *link = (gm_link){head, head->next};
    head->next->previous = link;
    head->next = link;
}

static inline void gm_list_remove(gm_link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
}
