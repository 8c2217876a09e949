/* The names and command lines of recorded processes, which the tables only refer to. */
#pragma once

#include "loader/base/target.h"
#include "loader/tables/names.h"
#include "loader/tables/tables.h"

typedef struct CbTexts CbTexts;

/* Called once for each name of each process. */
typedef void (*CbNameFunc)(uint32_t process, uint64_t address, const CbName *name, void *data);

CbTexts *cb_texts_new(CbTables *tables);
void cb_texts_watch(CbTexts *texts, CbNameFunc on_name, void *data);
void cb_texts_free(CbTexts *texts);

/* A CB_EVENT_NAME or CB_EVENT_COMMAND. */
void cb_texts_take(CbTexts *texts, const struct cb_event *event);

/* A name of --func or --usdt, which is the same in every process. */
void cb_texts_define(CbTexts *texts, uint64_t name, enum cali_abi_kind kind, const char *text);

/* Processes are given by index. A name that the kernel did not send is read from the process, if
 * that still runs. Both are NULL if unknown, and last until the process is forgotten. */
const CbName *cb_texts_name(CbTexts *texts, uint32_t process, uint64_t address);
const char *cb_texts_command(CbTexts *texts, uint32_t process);

/* Reads the names that the ring buffer had no room for, while their processes wait for that. */
void cb_texts_read_unsent(CbTexts *texts);

/* The nested attribute that `name`, which may be NULL, is a value of; else NULL. */
const CbName *cb_texts_attribute_of(CbTexts *texts, uint32_t process, const CbName *name);
/* What the program said of `attribute`, which may be NULL or another kind of name; or NULL. It
 * lasts as long as the texts. */
const CbDeclaration *cb_texts_declaration(CbTexts *texts, uint32_t process,
                                          const CbName *attribute);
/* Gives the profile those of every attribute that has been seen. */
void cb_texts_declare(CbTexts *texts, CbProfile *profile);
/* What 64 bits stand for as a value of the attribute. */
CbValue cb_texts_value(CbTexts *texts, uint32_t process, const CbName *attribute, uint64_t bits);

void cb_texts_forget(CbTexts *texts, uint32_t process);
