/* Makes PoCL's threads late, as on an overloaded machine. It takes effect only in a script that has made this library's
   symbols global before PoCL is loaded. */
#include <dlfcn.h>
#include <time.h>
#include <unistd.h>

/* With this, PoCL tells the commands behind an event that it has ended. */
void pocl_broadcast(void *event) {
  void (*real)(void *) = dlsym(dlopen("libpocl.so.2", RTLD_NOW | RTLD_NOLOAD), "pocl_broadcast");
  if (gettid() != getpid()) nanosleep(&(struct timespec){0, 200000000}, NULL);
  real(event);
}
