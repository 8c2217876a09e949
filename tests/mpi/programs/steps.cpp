// An MPI program that does what its arguments say. "on R" gives the next step to that rank alone.
#include <caliper/CollectiveOutputChannel.h>
#include <caliper/MpiChannelManager.h>
#include <caliper/cali-mpi.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <functional>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace
{

int rank, size;
std::unique_ptr<cali::ConfigManager> manager;

void require(bool condition)
{
    if (!condition)
        abort();
}

void init(const char *)
{
    int provided;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
}

// Rank r has r + 1 visits.
void work(const char *name)
{
    for (int i = 0; i <= rank; i++) {
        CALI_MARK_BEGIN(name);
        CALI_MARK_END(name);
    }
}

// What a stray message or collective of the profiler's would be taken for.
void talk(const char *)
{
    int got = -1, sum = 0;
    MPI_Status status;
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 7, &got, 1, MPI_INT, MPI_ANY_SOURCE,
                 MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    require(got == (rank + size - 1) % size && status.MPI_TAG == 7);
    MPI_Request request;
    MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    require(sum == size * (size - 1) / 2);
}

// Ten iterations, each with a message to a neighbour.
void loop(const char *name)
{
    CALI_CXX_MARK_LOOP_BEGIN(steps, name);
    for (int i = 0; i < 10; i++) {
        CALI_CXX_MARK_LOOP_ITERATION(steps, i);
        talk(nullptr);
    }
    CALI_CXX_MARK_LOOP_END(steps);
}

void lone_loop(const char *name)
{
    cali::Loop(name).iteration(7);
}

void fork_and_work(const char *name)
{
    const pid_t child = fork();
    if (child == 0) {
        work(name);
        exit(0);
    }
    int status;
    require(waitpid(child, &status, 0) == child && status == 0);
}

void await_file(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(20000);
}

// The even ranks and the odd ones, each into a stream of their own.
void halves(const char *recipe)
{
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    const auto channel = cali::make_collective_output_channel(recipe).first;
    channel->start();
    work("work");
    std::ofstream out;
    if (rank < 2)
        out.open("half" + std::to_string(rank) + ".cali");
    channel->collective_flush(out, half);
}

// Rank 0 has no part in it.
void all_but_first(const char *recipe)
{
    MPI_Comm others;
    MPI_Comm_split(MPI_COMM_WORLD, rank ? 0 : MPI_UNDEFINED, rank, &others);
    cali::MpiChannelManager channels(others);
    channels.add(cali::ConfigManager(recipe));
    channels.start();
    work("work");
    channels.collective_flush();
}

// The last rank never starts it.
void own_controller(const char *file)
{
    const auto controller = std::make_shared<cali::ChannelController>(
        "own", 0,
        cali::config_map_t{{"CALI_SERVICES_ENABLE", "aggregate,event,mpireport"},
                           {"CALI_MPIREPORT_CONFIG",
                            "SELECT region,sum(sum#region.count) AS n "
                            "WHERE region GROUP BY region FORMAT expand"}});
    const auto channel = cali::CollectiveOutputChannel::from(controller);
    if (rank < size - 1)
        channel->start();
    work("work");
    cali::OutputStream out;
    out.set_filename(file);
    channel->collective_flush(out, MPI_COMM_WORLD);
}

// Nothing flushes it.
void create_channel(const char *query)
{
    cali::create_channel("own", 0,
                         {{"CALI_SERVICES_ENABLE", "aggregate,event,mpi,mpireport"},
                          {"CALI_CHANNEL_FLUSH_ON_EXIT", "false"},
                          {"CALI_MPIREPORT_CONFIG", query}});
}

void start_manager(const char *recipe)
{
    manager.reset(new cali::ConfigManager(recipe));
    require(!manager->error());
    manager->start();
}

} // namespace

int main(int, char **argv)
{
    using Word = const char *;
    const std::map<std::string, std::function<void(Word)>> steps = {
        {"init", init},
        {"finalize", [](Word) { MPI_Finalize(); }},
        {"barrier", [](Word) { MPI_Barrier(MPI_COMM_WORLD); }},
        {"talk", talk},
        {"abort", [](Word) { MPI_Abort(MPI_COMM_WORLD, 3); }},
        {"kill", [](Word) { raise(SIGKILL); }},
        {"flush", [](Word) { manager->flush(); }},
        {"flush-in-thread", [](Word) { std::thread([] { manager->flush(); }).join(); }},
        {"cali-flush", [](Word) { cali_flush(0); }},
        {"cali-clear", [](Word) { cali_flush(CALI_FLUSH_CLEAR_BUFFERS); }},
        {"delete", [](Word) { manager.reset(); }},
        {"manager:", start_manager},
        {"channel:", create_channel},
        {"begin:", [](Word name) { cali_begin_region(name); }},
        {"end:", [](Word name) { cali_end_region(name); }},
        {"work:", work},
        {"loop:", loop},
        {"lone-loop:", lone_loop},
        {"fork:", fork_and_work},
        {"sleep:", [](Word ms) { usleep(1000 * std::stoi(ms)); }},
        {"await:", await_file},
        {"halves:", halves},
        {"controller:", own_controller},
        {"all-but-first:", all_but_first},
    };
    for (argv++; *argv; argv++) {
        bool is_own = true;
        if (std::string(*argv) == "on") {
            is_own = std::stoi(argv[1]) == rank;
            argv += 2;
        }
        const std::string name = *argv;
        const Word word = name.back() == ':' ? *++argv : nullptr;
        if (is_own)
            steps.at(name)(word);
    }
}
