/* The names and command lines of recorded processes, which the kernel's tables only refer to. */
#pragma once

#include "loader/blackboard.h"
#include "loader/kernel.h"

typedef struct CbTexts CbTexts;

/* Called once for each name of each process. */
typedef void (*CbNameFunc)(uint32_t process, uint64_t address, const CbName *name, void *data);

CbTexts *cb_texts_new(CbKernel *kernel, CbNameFunc on_name, void *data, GError **error);
void cb_texts_free(CbTexts *texts);

/* Readable when the kernel wants us to receive soon. */
int cb_texts_fd(const CbTexts *texts);
void cb_texts_receive(CbTexts *texts);

/* Processes are given by index. A name that the kernel did not send is read from the process, if
 * that still runs. Both are NULL if unknown, and last until the process is forgotten. */
const CbName *cb_texts_name(CbTexts *texts, uint32_t process, uint64_t address);
const char *cb_texts_command(CbTexts *texts, uint32_t process);

void cb_texts_forget(CbTexts *texts, uint32_t process);
