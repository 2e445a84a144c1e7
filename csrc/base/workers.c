/* The worker threads. They never touch Python or a driver, so exit need not wait for them. */
#include "base/workers.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/host.h"
#include "base/integers.h"

/* A transfer is a burst of jobs a few hundred microseconds apart, and waking a sleeping thread
 * costs a good part of that. */
static const double spin_seconds = 500e-6;

typedef struct {
    int most_threads;
    atomic_flag taken; /* one job at a time; a second caller works alone */
    int started;       /* threads created, the caller's included; 0 before the first job */
    gm_task task;
    void *job;
    int64_t pieces;
    _Atomic int64_t unclaimed, unfinished;
    pthread_mutex_t mutex;
    pthread_cond_t posted;
} team;

#define TEAM_OF(threads) \
    {threads, .mutex = PTHREAD_MUTEX_INITIALIZER, .posted = PTHREAD_COND_INITIALIZER}

/* Sixteen threads of memcpy outrun a PCIe 5 link. */
static team copiers = TEAM_OF(16), everyone = TEAM_OF(CPU_SETSIZE);

/* A claimed piece keeps the job alive, so its description is read only after the claim. */
static bool run_one_piece(team *crew)
{
    int64_t left = atomic_load(&crew->unclaimed);
    do {
        if (!left)
            return false;
    } while (!atomic_compare_exchange_weak(&crew->unclaimed, &left, left - 1));
    crew->task(crew->job, crew->pieces - left);
    atomic_fetch_sub(&crew->unfinished, 1);
    return true;
}

static void *serve(void *untyped_crew)
{
    team *crew = untyped_crew;
    for (;;) {
        for (double idle_since = gm_now(); gm_now() - idle_since < spin_seconds;) {
            if (run_one_piece(crew))
                idle_since = gm_now();
            else
                sched_yield();
        }
        pthread_mutex_lock(&crew->mutex);
        if (!atomic_load(&crew->unclaimed))
            pthread_cond_wait(&crew->posted, &crew->mutex);
        pthread_mutex_unlock(&crew->mutex);
    }
    return nullptr;
}

static void forget_threads()
{
    copiers = (team)TEAM_OF(copiers.most_threads);
    everyone = (team)TEAM_OF(everyone.most_threads);
}

int gm_workers_cores()
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) ? copiers.most_threads : CPU_COUNT(&cores);
}

bool gm_workers_spawn(void *(*function)(void *), void *argument)
{
    sigset_t all, before; /* signals belong to the program's own threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool is_started = !pthread_create(&thread, nullptr, function, argument);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (is_started)
        pthread_detach(thread);
    return is_started;
}

static void start_threads(team *crew)
{
    pthread_atfork(nullptr, nullptr, forget_threads);
    int64_t wanted = gm_min(gm_workers_cores(), crew->most_threads);
    for (crew->started = 1; crew->started < wanted && gm_workers_spawn(serve, crew);)
        crew->started++;
}

static void run(team *crew, gm_task task, void *job, int64_t pieces)
{
    if (pieces < 2 || atomic_flag_test_and_set(&crew->taken)) {
        for (int64_t piece = 0; piece < pieces; piece++)
            task(job, piece);
        return;
    }
    if (!crew->started)
        start_threads(crew);
    crew->task = task;
    crew->job = job;
    crew->pieces = pieces;
    atomic_store(&crew->unfinished, pieces);
    pthread_mutex_lock(&crew->mutex);
    atomic_store(&crew->unclaimed, pieces);
    pthread_cond_broadcast(&crew->posted);
    pthread_mutex_unlock(&crew->mutex);

    while (atomic_load(&crew->unfinished))
        if (!run_one_piece(crew))
            sched_yield();
    atomic_flag_clear(&crew->taken);
}

void gm_workers_run(gm_task task, void *job, int64_t pieces)
{
    run(&copiers, task, job, pieces);
}

void gm_workers_run_on_all_cores(gm_task task, void *job, int64_t pieces)
{
    run(&everyone, task, job, pieces);
}
