/* A little of the MPI 5 ABI, with the standard's values. mock.c has it for one rank. */
#pragma once

typedef struct MPI_ABI_Handle *MPI_Comm, *MPI_Datatype, *MPI_Op, *MPI_Request;
typedef struct {
    int MPI_SOURCE, MPI_TAG, MPI_ERROR;
    int MPI_internal[5];
} MPI_Status;

#define MPI_COMM_WORLD ((MPI_Comm)0x101)
#define MPI_REQUEST_NULL ((MPI_Request)0x180)
#define MPI_INT ((MPI_Datatype)0x209)
#define MPI_BYTE ((MPI_Datatype)0x247)
#define MPI_SUM ((MPI_Op)0x21)
#define MPI_STATUSES_IGNORE ((MPI_Status *)0)
#define MPI_PROC_NULL (-3)

extern void (*mock_error_handler)(void);

#define MPI_FUNCTION(name, parameters)                                                             \
    int MPI_##name parameters;                                                                     \
    int PMPI_##name parameters

MPI_FUNCTION(Init, (int *, char ***));
MPI_FUNCTION(Finalize, (void));
MPI_FUNCTION(Barrier, (MPI_Comm));
MPI_FUNCTION(Allreduce, (const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm));
MPI_FUNCTION(Irecv, (void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *));
MPI_FUNCTION(Isend, (const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *));
MPI_FUNCTION(Send_init, (const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *));
MPI_FUNCTION(Start, (MPI_Request *));
MPI_FUNCTION(Waitall, (int, MPI_Request *, MPI_Status *));
