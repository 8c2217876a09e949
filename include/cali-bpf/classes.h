/*
 * CALI_CLASS_ goes on each C++ class that CALI_DISABLE changes. It gives the changed one other
 * symbols: in a program with files of both kinds, the linker would otherwise keep one for all.
 */
#ifndef CALI_BPF_CLASSES_H
#define CALI_BPF_CLASSES_H

#ifdef CALI_DISABLE
#define CALI_CLASS_ __attribute__((abi_tag("disabled")))
#else
#define CALI_CLASS_
#endif

#endif
