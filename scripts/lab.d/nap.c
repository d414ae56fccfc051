// Preloaded in the lab. Open MPI yields when it has nothing to do, but with many ranks on few cores a
// yielding rank still starves the kernel threads that move the packets. This turns the yield into a sleep.
#include <sched.h>
#include <unistd.h>

enum { nap_microseconds = 300 };

int sched_yield(void) {
  return usleep(nap_microseconds);
}
